"""`conversations`."""

from typing import Any

import click

from depute.errors import NotFound
from depute_worker.faces.cli.common import (
    LAST,
    columns,
    connect,
    json_option,
    laid_out,
    show,
    show_jobs,
    verdict_code,
)
from depute_worker.faces.cli.job_options import given, job_options
from depute_worker.faces.listing import conversation_table, thread_text


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def conversations(context: click.Context, as_json: bool) -> None:
    """Work with the conversations that --continue takes up. With no command, list them."""
    if context.invoked_subcommand is None:
        context.invoke(list_conversations, as_json=as_json)


@conversations.command("list")
@json_option
def list_conversations(as_json: bool) -> None:
    """List each label of each workspace, the last used first."""
    found = connect().conversations()
    show(found, as_json, lambda: conversation_table(found, columns()))


@conversations.command("show")
@click.argument("name", metavar="[LABEL_OR_ID]", required=False)
@job_options("workspace")
@json_option
def show_conversation(name: str | None, workspace: str | None, as_json: bool) -> None:
    """Show every turn of a conversation, named by its label in the workspace or by one of its jobs.

    The default is the one that --continue takes up, or else that of this folder's latest job.
    """
    client, folder = connect(), workspace or "."
    try:
        turns = client.turns(name, folder)
    except NotFound:
        if name and name.lower() != LAST:
            raise
        turns = client.turns(client.last(folder).id)
    show(turns, as_json, lambda: thread_text(turns, laid_out))


@conversations.command()
@click.argument("label", required=False)
@job_options("workspace")
@json_option
def reset(label: str | None, workspace: str | None, as_json: bool) -> None:
    """Have the next --continue with this label start afresh. The old jobs stay."""
    connect().reset_conversation(label, workspace or ".")
    show({"reset": True}, as_json, lambda: "The next --continue starts a new conversation.")


@conversations.command("import")
@click.argument("conversation_id")
@job_options("chain", "workspace", "label", "mode", "queue")
@json_option
def import_conversation(conversation_id: str, as_json: bool, **flags: Any) -> int:
    """Load a conversation that an ACP backend already has, without a model call, ready for --continue."""
    client = connect()
    job = client.wait(client.import_conversation(conversation_id, **given(flags)).id)
    show_jobs(client, [job], as_json)
    return verdict_code([job])

"""`depute acp`, driven by the protocol's own client as an editor would drive it."""

import asyncio
import base64
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

from tests.landing import Project
from tests.stack import DEPUTE, until

pytestmark = pytest.mark.slow

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(40)).decode()


class Editor:
    def __init__(self, stack):
        self.cwd, self.updates, self.requests, self.replies = str(stack.workspace), [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.requests.append(tool_call)
        outcome = schema.AllowedOutcome(option_id=self.replies.pop(0), outcome="selected")
        return schema.RequestPermissionResponse(outcome=outcome)

    async def begin(self):
        self.session = (await self.agent.new_session(cwd=self.cwd)).session_id

    async def prompt(self, *blocks):
        blocks = [schema.TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    async def until(self, condition):
        return await asyncio.to_thread(until, condition)


@asynccontextmanager
async def opened(stack, *flags):
    editor = Editor(stack)
    async with acp.spawn_agent_process(editor, DEPUTE, "acp", *flags, env=stack.env) as (editor.agent, _):
        await editor.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        yield editor


def test_a_prompt_streams_its_failover_tools_check_and_diff_and_a_command_applies_it(stack):
    (stack.workspace / "a b.txt").write_text("old\n")
    stack.agent("a", "refused(401)")
    stack.agent(
        "b", "tool_end(tool_start('Bash', command='ls'), '```'); write('a b.txt', 'new'); ok('Y' * 5000)"
    )

    async def play():
        async with opened(stack, "-m", "a", "-m", "b", "--worktree", "--check", "true") as editor:
            await editor.begin()
            link = schema.ResourceContentBlock(name="a", uri=(stack.workspace / "a b.txt").as_uri())
            assert await editor.prompt("Mend ", link) == "end_turn"
            assert (stack.workspace / "a b.txt").read_text() == "old\n"
            await editor.prompt("/apply")
            return editor

    editor = asyncio.run(play())
    assert stack.client.get(stack.client.list()[0].id).task == "Mend a b.txt"
    assert all(part in editor.text() for part in ("Trying b", "Y" * 5000, "succeeded", "Applied 1 file"))
    calls = {call.title.split()[0]: call for call in editor.of("tool_call")}
    assert (calls["Bash"].kind, calls["Check"].status) == ("execute", "completed")
    assert editor.of("tool_call_update")[0].content[0].content.text == "````\n```\n````"
    [diff] = calls["Changes"].content
    assert (diff.path, diff.old_text, diff.new_text) == (str(stack.workspace / "a b.txt"), "old\n", "new\n")
    assert (stack.workspace / "a b.txt").read_text() == "new"
    assert editor.of("available_commands_update")


def test_modes_chains_and_approvals_reach_the_job(stack):
    steps = [{"edit": name, "content": "x", "ask": True} for name in ("yes.txt", "no.txt")]
    stack.acp_agent(
        "asks", backend={"modes": ["edit", "agent"]}, turns=[[{"say": "Hello."}], [*steps, {"say": "Done."}]]
    )

    async def play():
        async with opened(stack) as editor:
            await editor.begin()
            session = {"session_id": editor.session}
            await editor.agent.set_session_mode(mode_id="edit", **session)
            await editor.agent.set_config_option(config_id="model", value="asks", **session)
            await editor.prompt("Greet me")
            await editor.agent.set_config_option(config_id="mode", value="agent", **session)
            await editor.agent.set_config_option(config_id="approvals", value="on", **session)
            editor.replies += ["approve", "deny"]
            await editor.prompt("Do it")
            with pytest.raises(acp.RequestError, match="mode cannot be set to yolo"):
                await editor.agent.set_session_mode(mode_id="yolo", **session)
            return editor

    editor = asyncio.run(play())
    second, first = stack.client.list()
    assert (first.mode, second.mode, second.from_, "Hello." in editor.text()) == (
        "edit",
        "agent",
        first.id,
        True,
    )
    assert [file.name for file in stack.workspace.iterdir()] == ["yes.txt"]
    assert "no.txt" in editor.requests[1].content[0].content.text


def test_a_session_loads_in_mid_job_after_the_editor_has_closed_and_can_be_cancelled(stack):
    script = f"""
    say(f'Turn {{launch}}')
    if launch == 2: wait_for({str(stack.gate())!r})
    if launch == 3: hang()
    ok('The end')
    """
    stack.agent("a", script)

    async def play():
        async with opened(stack, "-m", "a") as first:
            await first.begin()
            await first.prompt("One")
            abandoned = asyncio.create_task(first.prompt("Two"))
            await first.until(lambda: "Turn 2" in first.text())
            abandoned.cancel()
        async with opened(stack) as editor:
            [listed] = (await editor.agent.list_sessions(cwd=editor.cwd)).sessions
            editor.session = listed.session_id
            await editor.agent.load_session(cwd=editor.cwd, session_id=editor.session)
            await editor.until(lambda: "Turn 2" in editor.text())
            stack.gate().touch()
            await editor.until(lambda: editor.text().count("The end") == 2)
            assert (editor.text("user_message_chunk"), editor.text().count("Turn 2")) == ("OneTwo", 1)
            third = asyncio.create_task(editor.prompt("Three"))
            await asyncio.sleep(0)
            await editor.agent.cancel(session_id=editor.session)
            assert await third == "cancelled"

    asyncio.run(play())
    assert [job.state for job in stack.client.list()] == ["cancelled", "succeeded", "succeeded"]


def test_a_choice_outlasts_its_process_before_any_prompt_is_sent_with_it(stack):
    stack.agent("a"), stack.agent("b")

    async def play(*choices):
        async with opened(stack, "-m", "a") as editor:
            editor.session = "editor-1"
            await editor.agent.load_session(cwd=editor.cwd, session_id=editor.session)
            for name, value in choices:
                await editor.agent.set_config_option(config_id=name, value=value, session_id=editor.session)
            if not choices:
                await editor.prompt("Look")

    for choices in ([("mode", "ask"), ("model", "b")], [], [("mode", "plan")], []):
        asyncio.run(play(*choices))
    assert [(job.mode, job.chain) for job in stack.client.list()] == [("plan", ["b"]), ("ask", ["b"])]


def test_refusals_and_failures_name_their_cause(stack, tmp_path):
    stack.agent("a", "refused(401)")

    async def play():
        async with opened(stack, "-m", "a") as editor:
            await editor.begin()
            with pytest.raises(acp.RequestError, match="failed: not signed in"):
                await editor.prompt("Do it")
            with pytest.raises(acp.RequestError, match="failed"):
                await editor.prompt("Look", schema.ImageContentBlock(data=PNG, mime_type="image/png"))
            with pytest.raises(acp.RequestError, match="is empty"):
                await editor.prompt(" ")
            editor.cwd = str(tmp_path)
            await editor.begin()
            with pytest.raises(acp.RequestError, match="depute trust"):
                await editor.prompt("Do it")

    asyncio.run(play())
    assert len(stack.client.list()[0].image) == 1


def test_land_commits_the_result_whatever_the_editor_attaches(stack):
    project = Project(stack)

    async def play():
        async with opened(stack, "-m", "agent", "--worktree") as editor:
            await editor.begin()
            await editor.prompt("Add it\n$ touch new.txt")
            open_file = schema.ResourceContentBlock(name="a", uri=(stack.workspace / "app.txt").as_uri())
            with pytest.raises(acp.RequestError, match="/discard takes nothing"):
                await editor.prompt("/discard app.txt")
            await editor.prompt("/land", open_file)
            return editor

    assert "on main" in asyncio.run(play()).text()
    assert (len(stack.client.list()), project.git("show", "--name-only", "--format=")) == (1, "new.txt")


def test_the_menus_show_the_projects_defaults_and_the_default_chain_can_be_chosen_again(stack):
    stack.configure(chain=[stack.agent("a")])
    stack.agent("b")
    (stack.workspace / ".depute").mkdir()
    (stack.workspace / ".depute/config.toml").write_text('[job]\nmode = "ask"\n')

    async def play():
        async with opened(stack) as editor:
            session = await editor.agent.new_session(cwd=editor.cwd)
            editor.session = session.session_id
            for chain in ("b", "default"):
                await editor.agent.set_config_option(
                    config_id="model", value=chain, session_id=editor.session
                )
                await editor.prompt("Look")
            return session.modes.current_mode_id

    mode = asyncio.run(play())
    assert ([launch["backend"] for launch in stack.launches()], mode) == (["b", "a"], "ask")


def test_a_request_shows_the_whole_of_a_long_command(stack):
    command = f"echo {'x' * 5000}; touch hidden"
    stack.acp_agent("asks", turns=[[{"run": command, "ask": True}, {"say": "Done."}]])

    async def play():
        async with opened(stack, "-m", "asks", "--approvals") as editor:
            await editor.begin()
            editor.replies.append("approve")
            await editor.prompt("Do it")
            return editor.requests[0].content[0].content.text

    assert command in asyncio.run(play())

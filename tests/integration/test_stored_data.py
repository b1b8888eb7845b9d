"""What each released format stored still opens whole."""

import json
import shutil
from pathlib import Path

import pytest

from depute.operations.connection import connection_of
from depute.store.keys import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_data_folder_opens_and_its_unfinished_work_goes_on(new_stack, version):
    stack, sample = new_stack(), STORED / f"format-{version}"
    shutil.unpack_archive(sample / "data.tar.gz", stack.folder, filter="data")
    ids, client = json.loads((sample / "jobs.json").read_text()), stack.client

    finished = client.get(ids["finished"])
    assert (finished.answer, finished.usage.cost_usd, finished.key) == ("Done.", 0.5, "first")
    assert [(a.target, a.failure and a.failure.kind) for a in finished.attempts] == [
        ("sh:limited", "rate_limit"),
        ("sh", None),
    ]
    assert finished.attempts[1].check.passed
    assert b"+++ b/note.txt" in client.diff(finished.id)
    assert [event.type for event in stack.events(finished) if event.id] == ["failover", "finished"]
    assert [conversation.label for conversation in client.conversations()] == ["default", "notes"]
    assert [cooldown.target for cooldown in connection_of(client).fleet.cooldowns()] == ["sh:limited"]
    assert "paused" in client.get(ids["queued"]).waiting_for

    completed = client.wait(ids["unfinished"], 40)
    assert (completed.state, completed.answer, len(completed.attempts)) == ("succeeded", "Done.", 1)
    assert [event.text for event in stack.events(completed, "text")] == ["Writing."]
    # The workspace has moved with the folder, so the queued job gets as far as finding that out.
    client.resume()
    assert "is not a folder" in client.wait(ids["queued"], 40).failure.message

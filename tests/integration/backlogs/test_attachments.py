"""`context` and `image` files are checked, stored once, and kept for as long as a job has them."""

import pytest

from depute import BadInput, Client, Forbidden
from tests.stack import kinds

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def stored_files(stack):
    return stack.store.link.send(
        lambda redis: [redis.hget(key, "data") for key in redis.keys("depute:file:*")]
    )


def test_a_file_is_stored_once_as_it_was_and_goes_with_its_last_job(stack):
    stack.agent("a")
    notes = stack.workspace / "notes.md"
    notes.write_text("Use tabs. 漢")
    first, second = stack.run(context=notes), stack.run(context=[notes])
    notes.unlink()
    assert stored_files(stack) == ["Use tabs. 漢".encode()]
    stack.store.jobs.remove([first.id])
    again = stack.client.retry(second.id)
    stack.store.jobs.remove([second.id, second.id])
    assert stack.wait(again).state == "succeeded"
    assert ["Use tabs. 漢" in launch["prompt"] for launch in stack.launches()] == [True] * 3
    stack.store.jobs.remove([again.id])
    assert stored_files(stack) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"<svg/>", "not a PNG, JPEG, GIF or WebP"), (b"", "not a PNG"), (PNG * 80_000, "over 20 MiB")],
    ids=["svg", "empty", "huge"],
)
def test_what_no_model_could_see_is_refused(stack, content, cause):
    stack.agent("a")
    (stack.workspace / "shot.png").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        stack.submit(image=stack.workspace / "shot.png")
    assert (stack.client.list(), stored_files(stack)) == ([], [])


def test_mcp_and_http_can_show_only_the_workspaces_images(stack):
    (stack.scratch / "private.png").write_bytes(PNG)
    with Client(home=stack.home, redis="", source="mcp") as client, pytest.raises(Forbidden):
        client.submit("Look", workspace=stack.workspace, chain=[stack.agent("a")], image=["../private.png"])


def test_a_backend_that_takes_no_images_is_never_run_without_them(stack):
    stack.agent("blind", "print('Done')", driver="command")
    (stack.workspace / "shot").write_bytes(PNG)
    job = stack.run(image=stack.workspace / "shot")
    assert (job.state, kinds(job), stack.launches()) == ("failed", ["unsupported"], [])
    assert "blind takes no images" in job.failure.message

"""Who may widen the sandbox, and what becomes of a job where there is none."""

import pytest

from depute import Client
from depute.errors import BadInput, Forbidden


@pytest.fixture(params=["mcp", "http", "flow"])
def not_a_person(request, stack):
    stack.agent("a")
    with Client(home=stack.home, redis="", source=request.param) as client:
        yield client


def scope(job):
    return job.sandboxed, job.add_dir


def test_only_a_person_widens_it(stack, not_a_person):
    for options in ({"sandbox": False}, {"add_dir": [stack.workspace]}):
        with pytest.raises(Forbidden, match="Only a person"):
            not_a_person.submit("x", workspace=stack.workspace, **options)


@pytest.mark.slow
def test_a_follow_up_or_a_retry_is_as_wide_only_if_a_person_makes_it(stack, not_a_person):
    first = stack.run(sandbox=False, add_dir=stack.workspace)
    wide, narrow = (False, [str(stack.workspace)]), (True, [])
    for client, expected in ((stack.client, wide), (not_a_person, narrow)):
        assert scope(stack.wait(client.submit("More", from_=first.id))) == expected
        assert scope(stack.wait(client.retry(first.id))) == expected


def test_only_a_person_steers_a_job_that_was_widened(stack, not_a_person):
    stack.client.pause()
    job = stack.submit(sandbox=False)
    with pytest.raises(Forbidden, match="Only a person"):
        not_a_person.steer(job.id, "And this", later=True)
    stack.client.steer(job.id, "And this")


@pytest.mark.parametrize(
    "text",
    ["[sandbox]\nenabled = false", "[job]\nsandbox = false", '[job]\nadd-dir = ["/"]', "sandbox = false"],
)
def test_a_project_cannot_widen_it(stack, text):
    stack.agent("a")
    (stack.workspace / ".depute").mkdir()
    (stack.workspace / ".depute/config.toml").write_text(text)
    with pytest.raises(BadInput, match="a project cannot"):
        stack.submit()


def test_a_place_must_be_named_whole_and_exist(stack):
    stack.agent("a")
    assert "not a whole path" in stack.cli("config", "set", "sandbox.writable", "build", code=2).stderr
    assert "Create it first" in stack.cli("run", "x", "--add-dir", "missing", code=2).stderr


@pytest.mark.slow
def test_without_landlock_a_job_is_refused_with_the_cause_and_the_way_out(new_stack, tmp_path):
    """A seccomp filter hides Landlock from the stack, as an old container runtime's would."""
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, struct\n"
        "steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]\n"
        "code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))\n"
        "libc = ctypes.CDLL(None)\n"
        "libc.prctl(38, 1, 0, 0, 0)\n"
        "libc.prctl(22, 2, struct.pack('HP', len(steps), ctypes.addressof(code)))\n"
    )
    stack = new_stack()
    stack.env["PYTHONPATH"] = str(tmp_path)
    stack.agent("a")
    job = stack.cli_job("run", "x", code=1)

    assert (job.failure.kind, job.sandboxed, stack.launches()) == ("no_sandbox", False, [])
    assert "offers no Landlock" in job.failure.message
    assert "--no-sandbox" in job.failure.message
    assert "✗ sandbox" in stack.cli("doctor", code=1).stdout
    assert not stack.cli_job("run", "x", "--no-sandbox").sandboxed


def test_trusting_a_folder_says_what_is_not_protected(stack):
    told = stack.cli("trust", stack.workspace)
    said = " ".join((told.stdout + told.stderr).split())
    assert all(words in said for words in ("read your files", "the network", "never been run on macOS"))

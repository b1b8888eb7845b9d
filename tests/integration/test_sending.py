"""Two homes on one Redis. The laptop's folder is out of the server's sight for as long as a job runs."""

import os
import shlex
import shutil

import pytest

from depute.errors import BadInput, Conflict, Unreachable
from depute.store.keys import Key
from tests.integration.flows.conftest import Flows
from tests.integration.mcp_face.host import connect
from tests.integration.test_terminal import begin_review, decide
from tests.integration.web.served import Served
from tests.landing import LINES
from tests.network import outside_redis, url_of
from tests.stack import DEPUTE, until
from tests.terminal import Terminal
from tests.two_homes import Pair, noise

pytestmark = pytest.mark.slow


@pytest.fixture
def redis_url(tmp_path):
    with outside_redis(tmp_path) as port:
        yield url_of(port)


@pytest.fixture
def pair(redis_url, new_stack):
    return Pair(new_stack, redis_url)


def test_a_task_goes_from_submission_to_a_local_commit(pair):
    project, laptop, checks = pair.project, pair.laptop, pair.laptop.log()
    check = f"test -e new.txt && (echo $HOME >> {checks} || true)"
    project.commit({".depute/config.toml": f"[job]\ncheck = '{check}'\n"})
    project.write({"app.txt": LINES + "mine\n", "draft.txt": "draft\n", "secret.log": "ignored"})
    task = (
        "Add a file\n$ seen=$(git status --porcelain; git log --format=%H; git branch; ls);"
        " echo \"$seen\" > new.txt; sed -i 's/^line 2$/two/' app.txt; git add new.txt; git commit -m 'Add it'"
    )
    pair.client.pause()

    job = pair.wait(laptop.cli_job("submit", task, "--send", "--queue", "gpu"))

    assert (job.machine, job.review) == (pair.server.client.home.machine, "pending")
    assert pair.bytes_in_redis() == 0
    start = project.tip()
    assert "+two" in laptop.cli("diff", job.id).stdout.splitlines()
    assert job.id in laptop.cli("review").stdout
    assert "Do this there" in pair.server.cli("apply", job.id, code=2).stderr
    laptop.cli("land", job.id)
    assert project.show("new.txt").splitlines() == [
        *(" M app.txt", "?? draft.txt", start, "* main", "CHANGELOG.md", "app.txt", "draft.txt")
    ]
    assert project.subjects()[-1] == "Add it"
    assert project.show("app.txt") == LINES.replace("line 2\n", "two\n")
    assert project.status() == [" M app.txt", "?? draft.txt"]
    assert checks.read_text().split()[-1] == str(laptop.folder)

    laptop.cli("revert", job.id, "--all")
    assert (project.read("app.txt"), project.get(job).review) == (LINES + "mine\n", "reverted")


def test_follow_ups_and_dependent_jobs_see_what_they_build_on(pair):
    project, client = pair.project, pair.client
    first = pair.run("echo one > a.txt")
    second = pair.run("cat a.txt > b.txt", from_=first.id)
    assert b"a.txt" not in client.diff(second.id, turn=True)
    later = pair.submit("cat a.txt b.txt > c.txt", after=[second.id])
    client.apply(second.id)  # Too late for the files that were sent.
    client.apply(pair.wait(later).id)
    assert project.read("c.txt") == "one\none\n"

    project.write({"c.txt": "reworked\n"})
    last = pair.run("cp c.txt d.txt", after=[later.id])
    assert b"+reworked" in client.diff(last.id)
    client.discard(last.id)
    again = pair.run("ls ?.txt > e.out; head -c 5000000 /dev/urandom > big", from_=second.id)
    client.apply(again.id)
    assert (project.read("e.out"), (pair.folder / "big").stat().st_size) == ("a.txt\nb.txt\n", 5_000_000)
    client.revert(again.id, turn=True)
    assert project.status() == ["?? a.txt", "?? b.txt", "?? c.txt"]
    assert (pair.server.cli("open", again.id).stdout.strip()) == again.checkout


@pytest.mark.parametrize("action", [("land",), ("apply", "--mend")], ids=lambda action: action[0])
def test_a_conflict_at_home_goes_back_to_the_agent(pair, action):
    job = pair.run("echo theirs >> CHANGELOG.md")
    pair.project.commit({"CHANGELOG.md": "# Changes\nours\n"})

    pair.laptop.cli(*action, job.id)

    assert pair.project.read("CHANGELOG.md") == "# Changes\nours\ntheirs\n"
    assert pair.project.status() == ([] if action == ("land",) else [" M CHANGELOG.md"])
    assert "pending" not in {job.review for job in pair.client.list()}


def test_a_second_job_sends_only_what_the_server_lacks(pair):
    (pair.folder / "data.bin").write_bytes(noise(3_000_000))
    pair.project.git("add", "data.bin")
    pair.project.git("commit", "-qm", "Data")
    jobs = [pair.submit("true")]
    pair.project.write({"draft.txt": "draft\n"})
    jobs.append(pair.submit("true"))
    assert 3_000_000 < pair.bytes_in_redis() < 3_100_000
    [pair.wait(job) for job in jobs]

    pair.project.commit({"more.txt": "more\n"})
    job = pair.submit("test -s data.bin && cat more.txt draft.txt > both.txt")
    assert pair.bytes_in_redis() < 2000
    pair.server.cli("down")
    newcomer = pair.add_server()
    pair.client.resume()
    pair.laptop.until_job(job, lambda job: job.queue == pair.server.client.home.queue)
    newcomer.cli("down"), pair.server.cli("up", "--queue", "gpu")
    assert b"+more\n+draft\n" in pair.client.diff(pair.wait(job).id)

    shutil.rmtree(pair.server.home / "received")
    lost = pair.wait(pair.submit("test -s data.bin"), "failed")
    assert f"depute retry {lost.id}" in lost.failure.message
    pair.wait(pair.client.retry(lost.id))

    pair.server.cli("gc", *(job.id for job in pair.client.list()))
    assert (list(pair.server.home.glob("received/*")), pair.redis("EXISTS", Key.RECEIVED.value)) == ([], 0)


def test_both_machines_must_consent_and_the_job_stays_in_the_sandbox(pair):
    pair.server.configure(worker={"accept_sent": False})
    refused = pair.wait(pair.submit("true"), "failed")
    assert (refused.failure.kind, "worker.accept_sent" in refused.failure.message) == ("untrusted", True)
    assert not (pair.server.home / "received").exists()
    pair.server.cli("config", "set", "worker.accept_sent", "true")

    job = pair.run(f"echo x > {pair.server.home}/planted || echo blocked > a.txt")
    assert (job.sandboxed, [change.path for change in job.changes]) == (True, ["a.txt"])

    for options in ({"sandbox": False}, {"land": "night"}, {"base": "main"}, {"worktree": False}):
        with pytest.raises(BadInput, match=r"Drop|depute land"):
            pair.submit("true", **options)
    pair.laptop.configure(trusted=[])
    for words in (("submit", "x", "--send", "--queue", "gpu"), ("apply", job.id), ("land", job.id)):
        assert "depute trust" in pair.laptop.cli(*words, code=2).stderr


def test_secrets_stay_out_of_redis_in_both_directions(pair):
    secret = {"SOME_API_KEY": "dummy-4f9a1c77e2"}
    pair.project.write({"notes.txt": secret["SOME_API_KEY"]})
    said = pair.laptop.cli("submit", "x", "--send", "--queue", "gpu", env=secret, code=2).stderr
    assert ("notes.txt holds the value of SOME_API_KEY" in said, pair.bytes_in_redis()) == (True, 0)

    (pair.folder / "notes.txt").unlink()
    pair.server.config["backends"]["agent"]["env"] = secret
    pair.server.configure()
    first = pair.run("echo a > a.txt && git add a.txt && git commit -m 'Add a'")
    job = pair.run("echo $SOME_API_KEY > key.txt", from_=first.id)
    assert pair.laptop.store.jobs.patch(job.id) is None
    for action in (pair.client.diff, pair.client.apply, pair.client.land):
        with pytest.raises(Conflict, match=f"holds a secret.*depute open {job.id}"):
            action(job.id)
    assert not list(pair.client.home.job_folder(job.id).iterdir())
    assert b"+dummy-4f9a1c77e2" in pair.server.client.diff(job.id)

    assert (pair.client.apply(first.id).changed, pair.project.get(job).review) == (["a.txt"], "pending")
    pair.client.discard(job.id)
    last = pair.run("echo b > b.txt", from_=job.id)
    assert pair.client.apply(last.id).changed == ["b.txt"]

    beside = pair.run("echo c > c.txt; git commit --allow-empty -m Add -m $SOME_API_KEY")
    assert b"+c" in pair.client.diff(beside.id)
    with pytest.raises(Conflict, match="holds a secret"):
        pair.client.apply(beside.id)


def test_a_result_that_its_machine_has_lost_does_not_pass_for_empty(pair):
    first = pair.run("echo a > a.txt")
    second = pair.run("echo b > b.txt", from_=first.id)
    record = pair.server.client.home.job_folder(first.id) / "turn.zip"
    aside = record.rename(record.with_name("aside"))

    assert b"+a" in pair.client.diff(first.id)
    with pytest.raises(Conflict, match=f"job {first.id} no longer has"):
        pair.client.apply(second.id)
    aside.rename(record)
    assert pair.client.apply(second.id).changed == ["a.txt", "b.txt"]


def test_a_trusted_subfolder_does_not_send_the_rest_of_its_repository(pair):
    pair.project.commit({"sub/a.txt": "a\n"})
    pair.laptop.configure(trusted=[str(pair.folder / "sub")])
    words = ("submit", "x", "--send", "--queue", "gpu", "-C", str(pair.folder / "sub"))
    assert f"All of {pair.folder} would be sent" in pair.laptop.cli(*words, code=2).stderr
    pair.laptop.configure(trusted=[str(pair.folder)])
    assert "home folder" in pair.laptop.cli(*words, env={"HOME": str(pair.folder)}, code=2).stderr
    assert pair.bytes_in_redis() == 0


def test_two_workers_give_each_job_the_files_that_it_was_sent(pair):
    pair.server.cli("up", "--queue", "gpu", "--workers", "2")
    jobs = []
    for number in range(4):
        pair.project.commit({"odd \n-name*/n.txt": f"{number}\n"})
        jobs.append(pair.submit(f"cat odd*/n.txt > {number}.txt; git rev-parse HEAD >> {number}.txt"))
        pair.project.write({f"{number}.wanted": f"{number}\n{pair.project.tip()}\n"})
    for number, job in enumerate([pair.wait(job) for job in jobs]):
        pair.client.apply(job.id)
        assert pair.project.read(f"{number}.txt") == pair.project.read(f"{number}.wanted")


def test_a_result_needs_its_machine_only_until_it_has_been_fetched(pair):
    seen, unseen = pair.run("echo a > a.txt"), pair.run("echo b > b.txt")
    pair.client.diff(seen.id)
    pair.server.cli("down")
    until(lambda: not pair.client.workers())

    assert pair.client.apply(seen.id).changed == ["a.txt"]
    assert b"+b" in pair.client.diff(unseen.id)
    with pytest.raises(Unreachable, match="depute up"):
        pair.client.apply(unseen.id)


def test_files_travel_as_they_are_on_disk_with_submodules_and_lfs(pair):
    project, library = pair.project, pair.laptop.scratch / "library"
    project.git("clone", "-q", pair.folder, library)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    project.commit({".gitattributes": "*.bat eol=crlf\n", "run.bat": "one\r\n", "sub/a.txt": "a\n"})
    if shutil.which("git-lfs"):
        project.git("lfs", "install", "--local")
        project.git("lfs", "track", "*.dat")
    project.write({"model.dat": "weights\n", "forced.log": "forced\n"})
    os.symlink("app.txt", pair.folder / "link")
    project.git("add", "--force", ".")
    project.git("commit", "-qm", "More")

    job = pair.run("printf 'two\\r\\n' >> run.bat; cat forced.log >> model.dat; head -1 link > sub/b.txt")
    assert pair.client.land(job.id).landed
    assert (pair.folder / "run.bat").read_bytes() == b"one\r\ntwo\r\n"
    assert (project.read("model.dat"), project.status()) == ("weights\nforced\n", [])
    assert project.show("model.dat").startswith("version " if shutil.which("git-lfs") else "weights")

    pair.client.apply(pair.run("echo more >> lib/CHANGELOG.md").id)
    assert project.read("lib/CHANGELOG.md") == "# Changes\nmore\n"
    pair.client.apply(pair.run("cat ../lib/CHANGELOG.md b.txt > c.txt", workspace=pair.folder / "sub").id)
    assert project.read("sub/c.txt") == "# Changes\nmore\nline 1\n"


def test_a_job_that_was_sent_over_mcp_is_reviewed_on_a_terminal(pair):
    with connect(pair.laptop) as host:
        options = {"workspace": str(pair.folder), "queue": "gpu", "send": True, "wait_seconds": 0}
        host.call("delegate", task="Work\n$ (echo herons > a.txt)", **options)
    job = pair.laptop.wait(pair.client.list()[0])

    with Terminal(pair.laptop) as terminal:
        begin_review(terminal)
        terminal.see("+herons")
        decide(terminal, "1 of 1", "a")
        terminal.until(lambda: pair.project.get(job).review == "applied")
    assert pair.project.read("a.txt") == "herons\n"


def test_over_http_a_trusted_folder_is_sent_and_its_result_landed(pair):
    pair.project.write({"draft.txt": "draft\n"})
    new = {
        "task": "Work\n$ (cp draft.txt a.txt)",
        "workspace": str(pair.folder),
        "queue": "gpu",
        "send": True,
    }
    pair.client.pause()
    with Served(pair.laptop) as web:
        web.post("/jobs/batch", {"jobs": [new, new | {"workspace": str(pair.laptop.scratch)}]}, status=403)
        assert (pair.client.list(), pair.bytes_in_redis()) == ([], 0)
        job = pair.wait(pair.client.get(web.post("/jobs", new, status=201)["id"]))
        assert "+draft" in web.get(f"/jobs/{job.id}/diff")["patch"]
        web.post(f"/jobs/{job.id}/land")
    assert (pair.project.show("a.txt"), pair.project.status()) == ("draft\n", ["?? draft.txt"])


def test_over_mcp_a_trusted_folder_is_sent_and_its_result_applied(pair):
    new = {"task": "Work\n$ (head -1 app.txt > a.txt)", "queue": "gpu", "send": True}
    with connect(pair.laptop) as host:
        assert "depute trust" in host.refusal("delegate", workspace=str(pair.laptop.scratch), **new)
        job_id = host.call("delegate", workspace=str(pair.folder), **new)["id"]
        assert "+line 1" in host.call("diff", id=job_id)["text"]
        host.call("act", id=job_id, action="apply")
    assert (pair.project.read("a.txt"), len(pair.server.launches())) == ("line 1\n", 1)


@pytest.mark.parametrize("flags", [(), ("--detach",)], ids=["attended", "detached"])
def test_a_workflow_sends_its_folder_follows_up_and_lands(pair, flags):
    body = """
    first = await flow.agent("Work\\n$ (head -1 app.txt > a.txt)", mode="agent", queue="gpu", send=True)
    second = flow.require(await flow.agent("More\\n$ (cp a.txt b.txt)", mode="agent", from_=first.id))
    patch = await flow.diff(second)
    await flow.land(second)
    return patch
    """
    flows = Flows(pair.laptop)

    run = flows.command("wait", flows.run(body, "--allow-write", *flags)["id"])

    assert ("b/a.txt" in run["result"], pair.project.show("b.txt")) == (True, "line 1\n")
    assert len(pair.server.launches()) == 2


@pytest.mark.parametrize("way", ["plainly", "with no variables", "from a home of its own", "by a retry"])
def test_a_job_in_the_sandbox_cannot_send(pair, way):
    earlier = pair.run("true")
    laptop, send = pair.laptop, f"{DEPUTE} submit Work --send --queue gpu"
    laptop.configure(allow_nested=True, chain=["agent"])
    laptop.cli("up")
    place = f"DEPUTE_REDIS_URL={shlex.quote(pair.url)} DEPUTE_HOME"
    command = {
        "plainly": f"{place}={laptop.home} {send}",
        "with no variables": f"env -i PATH=$PATH {place}={laptop.home} {send}",
        "from a home of its own": f"export {place}=$(mktemp -d); {DEPUTE} trust;"
        f" {DEPUTE} config set allow_nested true; {send}",
        "by a retry": f"{place}={laptop.home} {DEPUTE} retry {earlier.id}",
    }[way]

    job = laptop.run(f"Work\n$ (({command}) > said.txt 2>&1; true)")

    assert job.sandboxed
    assert "in a sandbox, cannot" in pair.project.read("said.txt")
    assert (len(pair.client.list()), pair.bytes_in_redis()) == (2, 0)


def test_a_plain_folder_can_be_sent(pair):
    shutil.rmtree(pair.folder / ".git")
    pair.client.apply(pair.run("head -1 app.txt > a.txt").id)
    assert pair.project.read("a.txt") == "line 1\n"


def test_continuing_never_takes_up_what_another_machine_sent_from_the_same_path(pair):
    pair.submit("true")
    other = pair.new_stack(pair.url)
    other.configure(trusted=[str(pair.folder)])
    with pytest.raises(BadInput, match="another machine's folder"):
        other.client.submit("More", send=True, queue="gpu", workspace=pair.folder, continue_=True)

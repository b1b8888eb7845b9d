"""Several workers and several machines on one Redis."""

import json
import subprocess

import pytest

from depute.errors import Conflict
from depute_worker.stack.services import find_server
from tests.integration.mcp_face.host import connect
from tests.network import Cable, free_port, outside_redis, url_of
from tests.stack import gone, kill, until

HELD = "say('Started'); wait_for(prompt.split()[-1]); ok()"


@pytest.fixture
def redis_port(tmp_path):
    with outside_redis(tmp_path) as port:
        yield port


class Crowd:
    """Jobs that run until they are released, so that overlap is seen and not timed."""

    def __init__(self, stack):
        self.stack = stack

    def submit(self, name, backend="a", **options):
        return self.stack.submit(str(self.stack.gate(name)), chain=[backend], **options)

    def runs(self, *jobs):
        for job in jobs:
            self.stack.until_job(job, lambda job: job.last_action)

    def waits(self, job, reason):
        job = self.stack.until_job(job, lambda job: job.state == "queued" and reason in job.waiting_for)
        assert job.attempts == []

    def release(self, *jobs):
        for job in jobs:
            open(job.task, "w").close()
            assert self.stack.wait(job).state == "succeeded"


@pytest.mark.slow
def test_three_machines_overlap_only_where_it_is_allowed(new_stack, redis_port):
    machines, producer = [new_stack(url_of(redis_port)) for _ in range(3)], new_stack(url_of(redis_port))
    top = producer.workspace
    for name in ("app/sub", "apple", "other"):
        (top / name).mkdir(parents=True)
    for machine in machines:
        machine.agent("a", HELD), machine.agent("solo", HELD, exclusive=True)
        machine.configure(trusted=[str(top)])
    for starting in [machine.spawn("up") for machine in machines]:
        starting.communicate()
    crowd = Crowd(producer)

    writer = crowd.submit("writer", workspace=top / "app")
    nested = crowd.submit("nested", workspace=top / "app/sub")
    beside = [
        crowd.submit("beside", workspace=top / "apple"),
        crowd.submit("reader", workspace=top / "app", mode="ask"),
    ]
    crowd.runs(writer, *beside)
    crowd.release(*beside)
    crowd.waits(nested, f"where job {writer.id} goes first")
    apart = crowd.submit("apart", workspace=top / "app", worktree=True)
    crowd.runs(apart)
    crowd.release(apart, writer, nested)

    first = crowd.submit("first", "solo", workspace=top / "app")
    crowd.runs(first)
    second = crowd.submit("second", "solo", workspace=top / "other")
    crowd.waits(second, "the backend")
    crowd.release(first, second)
    assert sum(len(machine.launches()) for machine in machines) == 7


@pytest.mark.slow
def test_a_blocked_job_is_not_starved_and_a_dead_workers_job_is_adopted(new_stack):
    stack = new_stack()
    stack.agent("a", HELD)
    for name in ("left", "right"):
        (stack.workspace / name).mkdir()
    stack.cli("up", "--workers", "2")
    crowd = Crowd(stack)
    left = crowd.submit("left", workspace=stack.workspace / "left")
    whole = crowd.submit("whole")
    right = crowd.submit("right", workspace=stack.workspace / "right")
    crowd.runs(left)
    crowd.waits(right, f"where job {whole.id} goes first")

    kill(stack.pid("supervisor"))
    kill(next(worker.pid for worker in stack.client.status().workers if worker.job == left.id))
    stack.client.resume()  # Rings the other worker.
    until(lambda: stack.events(left, "reattached"))
    crowd.release(left, whole, right)
    assert [launch["job"] for launch in stack.launches()] == [left.id, whole.id, right.id]


@pytest.mark.slow
def test_a_producer_elsewhere_follows_steers_and_reads_the_diff(new_stack, redis_port):
    machine, producer = new_stack(url_of(redis_port)), new_stack(url_of(redis_port))
    machine.agent(
        "a", "(say('Started'), hang()) if launch == 1 else (write('a.txt', str('MINE' in os.environ)), ok())"
    )
    machine.cli("up", "--queue", "gpu")
    assert "another DEPUTE_REDIS_URL" in machine.cli("list", env={"DEPUTE_REDIS_URL": ""}, code=3).stderr
    submit = ("submit", "x", "--queue", "gpu", "-C")
    assert "unknown backend" in producer.cli(*submit, machine.workspace, "-m", "nosuch", code=2).stderr
    job = producer.cli_job(*submit, machine.workspace, env={"MINE": "1"})
    producer.until_job(job, lambda job: job.last_action)
    producer.cli("steer", job.id, "Write it")
    assert producer.wait(job).state == "succeeded"
    assert "+False" in producer.cli("diff", job.id).stdout
    assert list(producer.home.glob("environments/*")) == []
    assert producer.wait(producer.cli_job(*submit, producer.workspace)).failure.kind == "untrusted"
    assert machine.submit().queue == machine.client.home.queue


@pytest.mark.slow
def test_a_machine_that_is_signed_out_leaves_a_shared_queue_to_one_that_works(new_stack, redis_port):
    working, signed_out, producer = (new_stack(url_of(redis_port)) for _ in range(3))
    working.agent("a", HELD), signed_out.agent("a", "refused(401)")
    crowd = Crowd(producer)
    for machine in (working, signed_out):
        machine.configure(trusted=[str(producer.workspace)])
    working.cli("up")
    crowd.runs(first := crowd.submit("first", mode="ask"))
    signed_out.cli("up")
    refused, *rest = (crowd.submit(name, mode="ask") for name in "abc")
    producer.until_job(refused, lambda job: job.parked_until)

    crowd.release(first, *rest)

    assert {producer.wait(job).machine for job in rest} == {working.client.home.machine}


@pytest.mark.parametrize("given_up", [False, True])
@pytest.mark.slow
def test_a_job_on_a_machine_that_is_cut_off_waits_for_it_unless_given_up(new_stack, redis_port, given_up):
    with Cable(redis_port) as cable:
        far, near = new_stack(url_of(cable.port)), new_stack(url_of(redis_port))
        far.agent("a", HELD), near.agent("a", HELD)
        far.cli("up")
        job = near.submit(str(far.gate()), workspace=far.workspace)
        near.until_job(job, lambda job: job.last_action)
        with pytest.raises(Conflict):
            near.client.give_up(job.id)
        cable.cut()
        near.cli("up")
        near.until_job(job, lambda job: "cut off" in (job.waiting_for or ""))
        if given_up:
            assert near.cli_job("cancel", "--lost", job.id).failure.kind == "lost"
        else:
            far.gate().touch()
        cable.mend()
        until(lambda: gone(far.launches()[0]["pid"]))
        assert near.wait(job).state == ("failed" if given_up else "succeeded")
        until(lambda: [worker.job for worker in near.client.status().workers] == [None, None])
        assert (len(far.launches()), near.launches(), len(near.events(job, "finished"))) == (1, [], 1)


@pytest.mark.slow
def test_a_worker_whose_heartbeat_has_stopped_shows_as_gone(new_stack, redis_port):
    stack = new_stack(url_of(redis_port))
    stack.cli("up")
    [worker] = stack.client.status().workers
    assert until(lambda: stack.store.link.send(lambda redis: redis.hget("depute:deadlines", worker.name)))
    until(
        lambda: (
            stack.store.link.send(lambda redis: redis.hset("depute:deadlines", worker.name, 0) + 1)
            and not stack.client.status().workers
        )
    )


@pytest.mark.slow
def test_tls_and_a_password_work_and_the_password_is_never_shown(new_stack, tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    subject = [
        "-subj",
        "/CN=localhost",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        key,
        "-out",
        cert,
    ]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject],
        check=True,
        capture_output=True,
    )
    if find_server()[1]:
        pytest.skip("The bundled server is built without TLS.")
    tls = free_port()
    with outside_redis(
        tmp_path,
        "--tls-port",
        tls,
        "--tls-cert-file",
        cert,
        "--tls-key-file",
        key,
        "--tls-auth-clients",
        "no",
    ):
        stack = new_stack(f"rediss://:dummy-password@127.0.0.1:{tls}/0?ssl_ca_certs={cert}")
        stack.agent("a", "ok(os.environ['DEPUTE_REDIS_URL'])")
        stack.cli("up")
        shown = stack.cli("run", "x").stdout + stack.cli("doctor", code=None).stdout
        wrong = {"DEPUTE_REDIS_URL": stack.env["DEPUTE_REDIS_URL"].replace("password", "password2")}
        shown += stack.cli("status", env=wrong, code=3).stderr
        stack.cli("down")
    assert "succeeded" in shown
    assert "dummy-password" not in shown + "".join(log.read_text() for log in stack.home.glob("logs/*"))


@pytest.mark.slow
def test_a_follow_up_runs_on_the_machine_that_has_its_conversation(new_stack, redis_port):
    one, other = new_stack(url_of(redis_port)), new_stack(url_of(redis_port))
    one.agent("a"), other.agent("a")
    one.cli("up")
    first = one.run(queue="default")
    one.cli("down"), other.cli("up")
    job = one.until_job(one.submit(from_=first.id), lambda job: job.queue != "default")
    one.cli("up")
    assert one.wait(job).state == "succeeded"
    assert (one.launches()[1]["resumed"], other.launches()) == (first.attempts[0].conversation_id, [])


@pytest.mark.slow
def test_a_laptop_sends_its_jobs_to_its_default_queue_and_asks_the_workers_for_their_clis(
    new_stack, redis_port
):
    server, laptop = new_stack(url_of(redis_port)), new_stack(url_of(redis_port))
    server.agent("theirs")
    server.cli("up")
    laptop.cli("up")
    laptop.cli("down")
    laptop.cli("config", "set", "queue", "default")

    job = laptop.cli_job("run", "Do it", "-m", "theirs", "-C", server.workspace, timeout=30)

    assert (job.state, job.machine) == ("succeeded", server.client.home.machine)
    findings = {each["name"]: each for each in json.loads(laptop.cli("doctor", "--json").stdout)}
    assert (findings["theirs"]["state"], findings["chain"]["state"]) == ("ok", "ok")
    with connect(laptop) as host:
        reply = host.call("backends")
    assert ("theirs" in reply["backends"], "No agent CLI" in reply["text"]) == (True, False)

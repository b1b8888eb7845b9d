"""Redis's memory is bounded, and what has left it reads as it did before, here and on other machines."""

import resource
import socket
import sqlite3
import subprocess
import sys
import time

import pytest

from depute.config.settings import Retention
from depute.errors import Unreadable
from depute.events import Event
from depute.job import Message
from depute.operations.connection import connection_of
from depute.store.archiving import Archiver
from depute.store.glances import Glances
from depute.store.transitions import Measured
from depute_worker.stack.retention import STRAY_SECONDS, collect
from tests.network import outside_redis, url_of
from tests.stack import until

WORK = "[write(f'{n}.txt', f'{n}\\n') for n in range(5)]; ok('Héllo ' * 100)"


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))


def everything(client, job):
    events = list(client.events(job.id))
    return {
        "job": client.get(job.id),
        "listed": client.list(search=job.id),
        "glance": Glances(connection_of(client).link, None).latest(),
        "patch": client.diff(job.id),
        "events": events,
        "pages": [
            client.timeline(job.id, limit=3),
            client.timeline(job.id, before=events[4].cursor, limit=3),
            client.timeline(job.id, before=events[1].cursor),
            client.timeline(job.id, after=events[4].cursor, limit=3),
        ],
    }


def in_redis(stack, job):
    """The bytes that the job's own keys take."""
    keys = [f"depute:{kind}:{job.id}" for kind in ("job", "events", "patch")]
    return stack.store.link.send(lambda redis: sum(redis.memory_usage(key, 0) or 0 for key in keys))


def archive_all(stack):
    while Archiver(stack.store.link, stack.client.home, lambda: 1).make_room():
        pass


def rows(stack, table, column, value):
    with sqlite3.connect(stack.client.home.archive_file) as database:
        return database.execute(f"SELECT count(*) FROM {table} WHERE {column} = ?", [value]).fetchone()[0]


def files_in_redis(stack):
    return stack.store.link.send(lambda redis: redis.keys("depute:file:*"))


def test_an_archived_job_reads_the_same_and_can_be_applied_continued_and_removed(stack):
    stack.agent("a", WORK)
    job = stack.run(worktree=True)
    before = everything(stack.client, job)

    archive_all(stack)

    assert in_redis(stack, job) < 1500
    assert everything(stack.client, job) == before
    assert stack.run(from_=job.id).state == "succeeded"
    stack.client.apply(job.id)
    assert (stack.workspace / "4.txt").read_text() == "4\n"
    stack.store.jobs.annotate(job.id, Measured(changes=[], changes_note="Changed since. " * 9))
    for _ in range(2):
        assert stack.client.get(job.id).changes == []
        archive_all(stack)
    stack.cli("gc", job.id)
    assert not rows(stack, "parts", "job", job.id)


@pytest.mark.slow
def test_files_that_came_with_jobs_leave_redis_are_kept_once_and_serve_a_retry(stack):
    stack.agent("a")
    (notes := stack.workspace / "notes.md").write_text(text := "Use tabs. " * 60_000)
    stack.configure(retention={"memory": 500_000})
    first = stack.run(context=notes)
    until(lambda: not files_in_redis(stack))
    notes.unlink()

    second = stack.wait(stack.client.retry(first.id))
    until(lambda: not files_in_redis(stack))

    assert [text in launch["prompt"] for launch in stack.launches()] == [True, True]
    for job in (first, second):
        assert rows(stack, "files", "data", text.encode()) == 1
        stack.cli("gc", job.id)
    assert rows(stack, "files", "data", text.encode()) == 0


def test_a_file_stays_in_redis_for_a_job_that_has_yet_to_run(stack):
    stack.agent("a"), stack.client.pause()
    (notes := stack.workspace / "notes.md").write_text("Use tabs.")
    cancelled, queued = stack.submit(context=notes), stack.submit("Other", context=notes)
    stack.client.cancel(cancelled.id)
    archive_all(stack)
    stack.store.jobs.remove([cancelled.id])
    stack.client.resume()
    assert stack.wait(queued).state == "succeeded"


@pytest.mark.slow
def test_an_archive_that_was_begun_anew_passes_no_job_off_as_empty(stack):
    stack.agent("a", WORK)
    lost = stack.run(worktree=True)
    archive_all(stack)
    stack.client.home.archive_file.unlink()
    stack.run()
    archive_all(stack)

    jobs, streams = stack.store.jobs, stack.store.streams
    for read in (jobs.get, jobs.patch, lambda id: streams.after(id, "0-0"), lambda id: streams.latest(id, 9)):
        with pytest.raises(Unreadable, match=f"no longer has job {lost.id}"):
            read(lost.id)
    assert [bool(job.attempts) for job in stack.client.list()] == [True, False]
    assert stack.run(worktree=True).checkout not in (None, lost.checkout)
    assert "Removed 1 job" in stack.cli("gc", lost.id).stdout


@pytest.mark.slow
def test_a_damaged_archive_is_named_by_gc_and_does_not_stop_it(stack):
    stack.agent("a", "write('a.txt', 'a'); ok('y' * 2**19)")
    pending, done = stack.run(worktree=True), stack.run()
    stack.client.home.archive_file.write_bytes(b"damaged" * 1000)

    said = stack.cli("gc", "--older-than", "0", code=1).stdout

    stack.client.home.archive_file.unlink()
    assert "jobs.sqlite cannot be used" in said
    assert [job.id for job in stack.client.list()] == [pending.id]
    assert not stack.client.home.job_folder(done.id).exists()


@pytest.mark.slow
def test_a_kill_in_mid_write_is_undone_by_the_next_worker_and_doctor_names_real_damage(new_stack):
    stack = new_stack()
    stack.agent("a", WORK)
    job, file = stack.run(), stack.client.home.archive_file
    before = everything(stack.client, job)
    archive_all(stack)
    dies = (
        "import os, sys, pathlib; from depute.store.archive import Archive\n"
        "with Archive(pathlib.Path(sys.argv[1])).writing() as writer:\n"
        "    writer.remove(sys.argv[2:]); writer.add_part('other', 'task', [bytes(9**7)]); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", dies, file, job.id])
    journal = file.with_name("jobs.sqlite-journal")
    assert journal.exists()

    stack.kill()

    until(lambda: not journal.exists())  # A job in the sandbox could not undo it, and so could read nothing.
    assert everything(stack.client, job) == before
    file.write_bytes(b"damaged" * 1000)
    assert "jobs.sqlite cannot be used" in stack.cli("doctor", "--json", code=None).stdout


def test_what_the_archive_has_of_a_job_that_was_removed_elsewhere_goes_in_time(stack):
    stack.agent("a"), stack.client.pause()
    gone, kept = stack.submit(), stack.submit("Other")
    stack.client.cancel(gone.id), stack.client.cancel(kept.id)
    archive_all(stack)
    stack.store.link.run("remove", ids=[gone.id])

    for later, stays in ((0, True), (STRAY_SECONDS + 60, False)):
        collect(stack.client, Retention(age=0), now=time.time() + later)
        assert [bool(rows(stack, "parts", "job", job.id)) for job in (gone, kept)] == [stays, True]


def test_a_flood_leaves_redis_while_the_job_runs_and_a_follower_misses_nothing(stack):
    flood = "for n in range(400): emit(n)"
    emit = "def emit(n): say(f'{n} ' + 'x' * 3900); write('a.txt', str(n))\n"
    stack.agent("a", f"{emit}{flood}\nsay('Last'); wait_for({str(stack.gate())!r}); ok()")
    job = stack.until_job(stack.submit(), lambda job: "Last" in (job.last_action or ""))
    until(lambda: in_redis(stack, job) < 800_000)
    stack.gate().touch()

    said = [event.text for event in stack.client.events(job.id, follow=True) if event.type == "text"]

    assert [text.split()[0] for text in said[:400]] == [str(n) for n in range(400)]
    assert stack.client.timeline(job.id, limit=5000) == stack.events(job)


def test_a_very_long_answer_never_enters_redis_and_half_a_secret_at_its_cut_is_masked(stack, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "dummy-0123456789")
    stack.agent("a", "print('y' * (2**20 - 11), os.environ['API_TOKEN'])", driver="command")
    job = stack.run(check="true")
    assert job.answer.startswith("y" * (2**20 - 11) + " [API_TOKEN][...]")
    assert in_redis(stack, job) < 50_000


def test_the_stream_of_alerts_keeps_a_bounded_number_of_bytes(stack):
    stack.agent("a"), stack.client.pause()
    job, alert = stack.submit(), Event(type="stalled", id="1", text="x" * 100_000)
    for number in range(60):
        stack.store.jobs.tell(job.id, Message(id=f"message {number}.", kind="later"), [alert])
    assert stack.store.link.send(lambda redis: redis.xlen("depute:alerts")) == 2 * 2**20 // 100_200
    stack.store.link.send(
        lambda redis: (redis.delete("depute:alerts"), redis.hdel("depute:weights", "depute:alerts"))
    )


def test_a_disk_that_cannot_take_the_archive_loses_nothing_and_stops_no_job(stack):
    stack.agent("a", WORK)
    stack.configure(retention={"memory": 1})
    stack.client.home.archive_file.unlink(missing_ok=True)
    stack.client.home.archive_file.mkdir(parents=True)
    jobs = [stack.run(), stack.run()]
    assert [stack.client.get(job.id).answer for job in jobs] == [("Héllo " * 100)] * 2
    stack.client.home.archive_file.rmdir()


def test_a_lost_archive_is_named_and_keeps_no_list_or_running_job_from_being_read(stack):
    stack.agent("a", "print('y' * 2**19)", driver="command")
    ended = stack.run()
    running = stack.until_job(stack.submit(check="sleep 600"), lambda job: job.answer)
    stack.client.home.archive_file.unlink()

    assert [job.id for job in stack.client.list()] == [running.id, ended.id]
    assert stack.client.get(running.id).state == "running"
    with pytest.raises(Unreadable, match=r"jobs\.sqlite cannot be used"):
        stack.client.get(ended.id)
    stack.client.cancel(running.id)
    until(lambda: not stack.store.jobs.running())


def test_a_waiter_that_was_suspended_while_the_alerts_moved_on_returns(stack, monkeypatch):
    monkeypatch.setattr("depute.operations.waiting.LOOK_UP_SECONDS", 0.1)
    stack.agent("a")
    stack.client.pause()
    job, listen = stack.submit(), stack.store.listen

    def suspended(wish, began):
        stack.client.cancel(job.id)
        stack.store.link.send(lambda redis: redis.xtrim("depute:alerts", 0, approximate=False))
        return listen(wish, began)

    monkeypatch.setattr(stack.store, "listen", suspended)
    assert stack.client.wait(job.id, timeout=10).state == "cancelled"
    monkeypatch.undo()


@pytest.mark.slow
def test_large_patches_leave_redis_and_another_machine_still_reads_them(new_stack, tmp_path):
    with outside_redis(tmp_path, "--maxmemory", "10mb") as port:
        machine, producer = new_stack(url_of(port)), new_stack(url_of(port))
        big = "open(f'big{launch}.txt', 'w').write(('x' * 999 + '\\n') * 10_000)"
        machine.agent("a", f"{big}; {WORK}")
        machine.cli("up", preexec_fn=cap_memory)
        jobs = [machine.run(worktree=True) for _ in range(20)]

        archive_all(machine)

        assert everything(producer.client, jobs[0]) == everything(machine.client, jobs[0])
        assert len(producer.cli("diff", jobs[1].id, preexec_fn=cap_memory).stdout) > 10_000_000
        machine.cli("down")
        assert [job.state for job in producer.client.list()] == ["succeeded"] * 20


@pytest.mark.slow
def test_while_a_machine_is_off_its_archive_is_named_and_a_job_that_needs_it_waits(new_stack, tmp_path):
    with outside_redis(tmp_path) as port:
        off, on = new_stack(url_of(port)), new_stack(url_of(port))
        off.agent("a", "ok('The first answer.')"), on.agent("a")
        off.cli("up"), on.cli("up")
        job = off.run()
        archive_all(off)
        off.cli("down")

        for command in ("status", "wait", "logs", "diff", "retry"):
            said = on.cli(command, job.id, code=3).stderr
            assert f"({socket.gethostname()}), and no worker answers there" in " ".join(said.split())
        [listed] = on.client.list()
        assert (listed.state, "cannot be read" in listed.notes[0]) == ("succeeded", True)

        later = on.until_job(
            on.submit(after=job.id), lambda job: job.waiting and job.waiting.reason == "archive"
        )
        assert on.run("Another").state == "succeeded"
        off.cli("up")
        on.client.clear_cooldowns()  # This wakes it at once.
        assert on.wait(later).state == "succeeded"
        assert "The first answer." in on.launches()[-1]["prompt"]
        off.cli("down"), on.cli("down")


@pytest.mark.slow
def test_a_flood_of_a_hundred_megabytes_passes_through_a_redis_of_ten(new_stack, tmp_path):
    with outside_redis(tmp_path, "--maxmemory", "10mb") as port:
        stack = new_stack(url_of(port))
        stack.agent("a", "for n in range(25_000): tool_start('Bash', command=f'{n} ' + 'x' * 3900)\nok()")
        stack.cli("up", preexec_fn=cap_memory)

        job = stack.client.wait(stack.submit().id, timeout=100)

        assert (job.state, len(stack.events(job, "tool_start"))) == ("succeeded", 25_000)
        assert stack.store.link.send(lambda redis: redis.info()["used_memory_peak"]) < 8e6
        stack.cli("down")

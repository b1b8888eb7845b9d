import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from depute_worker.process import monitor, replay
from depute_worker.process.replay import Replay
from depute_worker.process.run import Run

chunks = st.lists(
    st.tuples(st.sampled_from(["stdout", "stderr"]), st.text("ab\n", max_size=12), st.booleans())
)


def take(reader, now):
    return [
        (step.awake, reader.stdout.until(step.stdout), reader.stderr.until(step.stderr))
        for step in reader.steps(now)
    ]


def start(folder):
    for name in ("stdout", "stderr"):
        (folder / name).touch()
    return Replay(folder)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(chunks)
def test_however_output_is_cut_each_line_comes_once_and_a_replay_is_the_same(writes):
    with tempfile.TemporaryDirectory() as name:
        folder, seen = Path(name), []
        live = start(folder)
        for now, (stream, text, look) in enumerate(writes, 1):
            with (folder / stream).open("a") as file:
                file.write(text)
            seen += take(live, now) if look else []
        seen += take(live, None)
        with (folder / "journal").open("a") as file:
            file.write('{"awake": 9')  # A step that a crash cut short.
        assert take(Replay(folder), None) == take(Replay(folder), None) == seen
        lines = [line for _, stdout, _ in seen for line in stdout] + live.stdout.rest()
        assert lines == (folder / "stdout").read_bytes().splitlines()


def test_output_that_no_worker_saw_gets_the_monitors_times(tmp_path):
    reader = start(tmp_path)
    (tmp_path / "stdout").write_text("one\ntwo\nthree\n")
    (tmp_path / "clock").write_text("5 1000 4 0\n70 1065 8 0\n")
    assert take(reader, 100) == [(5, [b"one"], []), (70, [b"two"], []), (100, [b"three"], [])]


def test_of_an_endless_line_only_the_start_is_held(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "STEP_BYTES", 4)
    monkeypatch.setattr(replay, "MAX_LINE_BYTES", 10)
    reader = start(tmp_path)
    (tmp_path / "stdout").write_text("0123456789abcdef\nnext\n")
    assert [line for _, lines, _ in take(reader, 1) for line in lines] == [b"0123", b"next"]


def test_no_message_is_sent_twice_although_a_new_version_words_the_earlier_ones_differently(tmp_path):
    (tmp_path / monitor.STDIN).write_bytes(b"hello\nhalf of a mess")
    run, outbox = Run(tmp_path), bytearray(b"a longer hello\nhalf of a message\n")

    run.feed(outbox, end=False)
    run.feed(outbox + b"one more\n", end=False)

    assert (tmp_path / monitor.STDIN).read_bytes() == b"hello\nhalf of a message\none more\n"

"""What may leave for another machine, and what is taken in from one."""

import io
import json
import os
import random
import zipfile
from pathlib import Path

import pytest

from depute.errors import BadInput, Conflict, DeputeError
from depute_worker.workspace import TurnRecord
from depute_worker.workspace.checkout.start import Original
from depute_worker.workspace.result.turn import RECORD
from depute_worker.workspace.travel import arrival, packing
from depute_worker.workspace.travel.arrival import has_arrived, require_harmless, take_in
from depute_worker.workspace.travel.clearing import clear, is_withheld
from depute_worker.workspace.travel.stand_in import StandIn, has_all, unpack
from tests.unit.workspace.scene import git, state, write


def pack(scene, known=()):
    return packing.pack(scene.root, Original.of(scene.workspace), [known], lambda data: set())


def test_a_stand_in_has_just_each_parcels_files_and_no_history(scene):
    scene.commit({"gone.txt": "An old secret", ".gitignore": ".env\n"})
    scene.git("rm", "-q", "gone.txt")
    scene.commit({".gitattributes": "* text eol=lf\n"})
    stand_in, known = StandIn(scene.folder / "received"), []
    for files in ({"a/b": "one\r\n", "draft": "x"}, {"a/b": None, "a/c": "two", "draft": None}):
        scene.write({**files, ".env": "KEY=1"})
        packed = pack(scene, known)
        known = [packed.commit, packed.tree]
        with stand_in.locked() as objects:
            assert not has_all(objects, known)
            for pieces in packed.packs:
                unpack(objects, pieces)
            stand_in.hold(objects, packed.commit, None, packed.tree, {"core.pager": "x"})
        scene.write({".env": None})
        assert state(stand_in.top) == state(scene.workspace)
    assert git(stand_in.top, "log", "--format=%H") == scene.git("rev-parse", "HEAD")
    assert "pager" not in (stand_in.top / ".git/config").read_text()
    assert pack(scene, known).packs == []


@pytest.mark.parametrize(("size", "cause"), [(2**26 + 1, "Cannot send big"), (2**30 + 1, "over 1 GiB")])
def test_what_is_too_large_is_refused_unread(scene, size, cause):
    scene.commit({"a": "a", "big": ""})
    os.truncate(scene.workspace / "big", size)
    with pytest.raises(BadInput, match=cause):
        pack(scene)


def test_the_limit_is_on_all_packs_together(scene, monkeypatch):
    monkeypatch.setattr(packing, "MAX_PACKED_BYTES", 3000)
    scene.commit({"a": random.Random(1).randbytes(2000)})
    assert pack(scene).packs
    scene.write({"b": random.Random(2).randbytes(2000)})
    with pytest.raises(BadInput, match="too much to send"):
        pack(scene)


def test_an_env_file_travels_only_if_it_is_committed(scene):
    scene.write({".env.example": "KEY=", "api/.env.local": "KEY=1", ".env/bin/python": ""})
    with pytest.raises(BadInput, match=r"^api/\.env\.local may hold keys"):
        pack(scene)
    scene.write({".gitignore": ".env.local\n"})
    assert pack(scene).packs
    scene.commit({".env.test": "KEY=dummy"})
    assert pack(scene).packs


def test_odd_names_and_links_travel(scene):
    names = ("a\nb", "-rf", "\udcff.txt", "back\\slash", ":(top)*", " lead", "HEAD")
    scene.commit({"plain": "x"})
    scene.write({**{name: ascii(name) for name in names}, "out": Path("/nowhere")})
    packed, stand_in = pack(scene), StandIn(scene.folder / "received")
    with stand_in.locked() as objects:
        for pieces in packed.packs:
            unpack(objects, pieces)
        stand_in.hold(objects, packed.commit, "f\u00e9/-x", packed.tree, {})
    assert state(stand_in.top) == state(scene.workspace)


@pytest.mark.parametrize("place", [None, "old line", "ignored file", "name", "dropped commit"])
def test_a_record_is_cleared_only_if_no_part_of_it_holds_a_secret(scene, place):
    def text(here):
        return "hunter2hunter2" if place == here else "harmless"

    scene.commit({"a": text("old line") + "\n" * 20, ".gitignore": "*.log\n"})
    folder = scene.checkout()
    scene.begin(folder=folder)
    for content in (text("dropped commit"), "later"):
        write(folder, {"b": content * 100})
        git(folder, "add", "b")
        git(folder, "commit", "-qm", "work")
    write(folder, {"a": text("old line") + "\n" * 21, "x.log": text("ignored file"), text("name"): "x"})
    turn = scene.measure(folder=folder)

    assert is_withheld(turn.folder)
    clear(turn, folder, lambda data: b"hunter2hunter2" in data, durable=False)
    assert is_withheld(turn.folder) == bool(place)


def record(**index):
    empty = {"changes": [], "files": {}, "ignored": {}, "repository": {"commits": []}}
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("turn.json", json.dumps(empty | index))
    return data.getvalue()


def adding(path, mode="100644", permissions=None):
    return record(files={path: [None, [mode, "0" * 40, permissions]]})


PATHS = ("../a", "/etc/a", "a/../../b", "a//b", "", "a\0", ".git/config", "a/.GIT/b", "a/.git")
SPELLINGS = (".g\u200cit/config", "GIT~1/config", ".git ./config", ".git::$INDEX_ALLOCATION/config")


@pytest.mark.parametrize(
    "data",
    [
        *map(adding, (*PATHS, *SPELLINGS)),
        adding("a", mode="160000"),
        adding("a", permissions=0o4755),
        record(ignored={"../a": ["100644", "0" * 40]}),
        record(prefix="../"),
        record(repository={"commits": [["--batch", "x", 1]]}),
        record(head="--output=a"),
        record(files=[1]),
        b"no archive",
    ],
    ids=lambda data: "record",
)
def test_an_unsound_record_leaves_nothing_behind(tmp_path, data):
    with pytest.raises(Conflict, match="is refused"):
        take_in(tmp_path / "job", [data])
    assert not has_arrived(tmp_path / "job")
    assert not list(tmp_path.rglob(RECORD))


def test_a_transfer_that_is_cut_short_leaves_nothing_that_could_pass_for_a_result(tmp_path):
    before = set(tmp_path.iterdir())

    def pieces():
        yield adding("a")[:20]
        assert set(tmp_path.iterdir()) - before == {tmp_path / "job"}  # Any other is taken for a stray job.
        raise ConnectionAbortedError

    with pytest.raises(DeputeError):
        take_in(tmp_path / "job", pieces())
    assert not list((tmp_path / "job").iterdir())


def test_a_link_of_a_results_own_leads_no_file_outside(scene):
    scene.commit({"a": "a"})
    outside = scene.folder / "outside"
    outside.mkdir()
    files = {"link": [None, ["120000", "target"]], "link/planted": [None, ["100644", "text"]]}
    with zipfile.ZipFile(data := io.BytesIO(record(files=files)), "a") as archive:
        archive.writestr("target", str(outside))
        archive.writestr("text", "x")
    scene.runs.mkdir(parents=True)
    take_in(scene.runs / "job", [data.getvalue()])

    with pytest.raises(Conflict):
        scene.apply()
    assert (list(outside.iterdir()), list(state(scene.workspace))) == ([], ["a"])


def test_a_record_that_swells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(arrival, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(Conflict, match="over 1 GiB"):
        take_in(tmp_path / "job", [record(partial=" " * 2000)])


@pytest.mark.parametrize("path", [".github/ci.yml", ".gitignore", "a..b/\udcff", "store.txt"])
def test_ordinary_names_are_taken_in(tmp_path, path):
    take_in(tmp_path / "job", [adding(path)])
    turn = TurnRecord.read(tmp_path / "job")
    require_harmless(turn, tmp_path, [tmp_path / "store"])
    assert (list(turn.files), has_arrived(tmp_path / "job")) == ([path], True)


@pytest.mark.parametrize("path", ["Bare/hooks/pre-commit", "own/config.toml"])
def test_git_data_under_another_name_and_deputes_own_folders_are_closed(scene, path):
    scene.git("init", "--quiet", "--separate-git-dir", scene.workspace / "bare")
    take_in(scene.folder / "job", [adding(path)])
    with pytest.raises(Conflict, match="is refused"):
        require_harmless(TurnRecord.read(scene.folder / "job"), scene.workspace, [scene.workspace / "own"])

import os
import shutil
import sys
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.unit.workspace.scene import TEN_LINES, Scene, git, state, write

NAMES = ["a", "b", "-c d", 'q"\\', "new\nline\t", "日本", ":(x)*"]
if sys.platform != "darwin":
    NAMES.append(os.fsdecode(b"\xff"))

paths = st.lists(st.sampled_from(NAMES[:2]) | st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
texts = st.sampled_from(
    [b"", b"one\r\ntwo\r\n", b"no newline", TEN_LINES.encode(), f"{TEN_LINES}more\n".encode()]
)
files = st.tuples(texts | st.binary(max_size=20), st.booleans())
# They dangle, because `git apply` looks through a link that a folder replaces, and may balk at what it sees.
links = st.sampled_from(["nowhere", "../else where"])
trees = st.dictionaries(paths, files | links, max_size=6)


def put(folder, path, content):
    """Make a path a file, a symlink or nothing, whatever is in the way."""
    for place in [*reversed(Path(path).parents[:-1]), Path(path)]:
        if (folder / place).is_symlink() or (folder / place).is_file():
            (folder / place).unlink()
    shutil.rmtree(folder / path, ignore_errors=True)
    if isinstance(content, str):
        write(folder, {path: Path(content)})
    elif content:
        write(folder, {path: content[0]})
        (folder / path).chmod(0o755 if content[1] else 0o644)


def lay_out(folder, tree):
    folder.mkdir(exist_ok=True)
    for path, content in tree.items():
        put(folder, path, content)


def disturb(folder, data):
    existing = sorted(state(folder))
    places = paths | st.sampled_from(existing) if existing else paths
    lay_out(folder, data.draw(st.dictionaries(places, files | links | st.none(), max_size=5)))


@settings(
    max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(tree=trees, data=st.data())
def test_the_patch_reproduces_the_end_and_revert_restores_the_start(tree, data):
    with tempfile.TemporaryDirectory() as name:
        scene = Scene(Path(name).resolve())
        lay_out(scene.workspace, tree)
        scene.begin("earlier")
        disturb(scene.workspace, data)
        start = state(scene.workspace)

        scene.begin()
        disturb(scene.workspace, data)
        end = state(scene.workspace)
        found = scene.measure()
        assert bool(found.changes) == (start != end)
        if start == end:
            return

        copy = scene.folder / "copy"
        lay_out(copy, start)
        git(copy, "apply", "--whitespace=nowarn", found.patch)
        assert state(copy) == end

        scene.revert()
        assert state(scene.workspace) == start
        scene.undo()
        assert state(scene.workspace) == end

"""Packing a folder for another machine: its commit without the history, and its files as they are on disk."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from depute.errors import BadInput
from depute.formats.locks import locked_folder
from depute_worker.workspace.checkout.start import Original, Start
from depute_worker.workspace.disk import explained, statuses
from depute_worker.workspace.env_files import is_env_file
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.git.objects import EMPTY_TREE, each_content
from depute_worker.workspace.paths import as_unicode, listing
from depute_worker.workspace.snapshot.records import Records

#: What a folder's files may take on disk, and what one submission may put into Redis.
MAX_FOLDER_BYTES, MAX_PACKED_BYTES = 2**30, 256 * 2**20
#: Redis copies a value several times on its way in, so a pack goes in pieces.
PIECE_BYTES = 2**19
#: What a shadow calls the snapshot that is being packed.
PIN = "sent.files"
_WAY_OUT = "Have git ignore what the job does not need, or give the other machine a clone of its own."

#: Gives the name of a secret that a file holds, if it holds one.
FindSecrets = Callable[[bytes], set[str]]


@dataclass(frozen=True)
class Packed:
    commit: str | None
    tree: str
    #: Git packs, each in its pieces.
    packs: list[list[bytes]]


def pack(root: Path, original: Original, known: Sequence[Sequence[str]], find_secrets: FindSecrets) -> Packed:
    """`root` holds the shadows. `known` has the commit and tree of each machine that may get the packs."""
    _require_small(original)
    with (
        explained(f"pack {original.source}"),
        _alone(root),
        _snapshot(root, original) as start,
        start.shadow.opened() as objects,
    ):
        commit = start.baseline.head if original.repository else None
        # The commit's pack is the same whatever is uncommitted, so that Redis has it once for many jobs.
        places = [(original.repository.git, commit)] if original.repository and commit else []
        places.append((objects.git, start.baseline.tree))
        _require_no_loose_env_file(places)
        stores = [git for git, _ in places]
        needless = set.intersection(*(_reached(stores, tips) for tips in known))
        packs, room = [], MAX_PACKED_BYTES
        for git, tip in places:
            wanted = {oid: path for oid, path in _objects(git, tip).items() if oid not in needless}
            needless.update(wanted)
            if wanted:
                _require_no_secret(git, wanted, find_secrets)
                packs.append(list(_pieces(git, wanted, room)))
                room -= sum(map(len, packs[-1]))
        return Packed(commit, start.baseline.tree, packs)


def _alone(root: Path) -> AbstractContextManager[int]:
    return locked_folder(root / "sending")


def drop_abandoned_pin(shadow: Path) -> None:
    """That of a sender which was killed. It would keep the shadow from ever being collected."""
    if PIN in Records(shadow).jobs():
        with _alone(shadow.parent), locked_folder(shadow):
            Records(shadow).forget(PIN)


def _require_small(original: Original) -> None:
    """By sizes alone, since a snapshot would read it all."""
    if original.repository:
        question = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        paths = original.repository.git.as_user().fields(*question)
        if sum(status.st_size for _, status in statuses(original.source, paths)) > MAX_FOLDER_BYTES:
            raise BadInput(f"The files of {original.source} are over 1 GiB, too much to send. {_WAY_OUT}")


@contextmanager
def _snapshot(root: Path, original: Original) -> Iterator[Start]:
    start = Start.now(root, original, PIN, lambda message: None, lambda original: ())
    try:
        if original.repository and len(start.baseline.head or "") > len(EMPTY_TREE):
            raise BadInput(
                f"{original.source} is a SHA-256 repository, which cannot be sent. Clone it there."
            )
        if skipped := start.baseline.skipped:
            reasons = ", ".join(sorted({reason for reason, _ in skipped.values()}))
            raise BadInput(f"Cannot send {listing(skipped)}: {reasons}. {_WAY_OUT}")
        yield start
    finally:
        start.shadow.forget(PIN)


def _require_no_loose_env_file(places: Sequence[tuple[Git, str]]) -> None:
    """In a plain folder, nobody has had a reason to ignore it. The last place is the files on disk."""
    *committed, on_disk = (git.fields("ls-tree", "-rz", "--name-only", tip) for git, tip in places)
    if loose := set(filter(is_env_file, on_disk)).difference(*committed):
        raise BadInput(
            f"{listing(loose)} may hold keys, and would be sent. Name it in a .gitignore file, which works "
            "in a plain folder too. If the job needs it, commit it."
        )


def _objects(git: Git, tip: str, *, whole: bool = True) -> dict[str, str]:
    """A commit or a tree, and all that is in it, each with a path that it has."""
    listed = git.line(
        "rev-list", "--objects", "--no-walk", tip, "--", accept=(0,) if whole else ANY_EXIT_CODE
    )
    return {oid: path for oid, _, path in (line.partition(" ") for line in listed.split("\n") if line)}


def _reached(stores: Sequence[Git], tips: Sequence[str]) -> set[str]:
    """As far as this machine still knows them."""
    return {oid for git in stores for tip in tips for oid in _objects(git, tip, whole=False)}


def _require_no_secret(git: Git, wanted: dict[str, str], find_secrets: FindSecrets) -> None:
    for path, content in zip(wanted.values(), each_content(git, wanted), strict=True):
        if name := min(find_secrets(content), default=None):
            raise BadInput(
                f"{as_unicode(path) or 'The last commit'} holds the value of {name}, and would bring it into "
                f"Redis. Take it out, or have git ignore the file. "
                f"If it is no secret, submit without {name} set."
            )


def _pieces(git: Git, wanted: dict[str, str], room: int) -> Iterator[bytes]:
    listed = "".join(f"{oid}\n" for oid in wanted).encode()
    with git.reading("pack-objects", "--quiet", "--stdout", "--window=0", stdin=listed) as output:
        while piece := output.read(PIECE_BYTES):
            room -= len(piece)
            if room < 0:
                raise BadInput(f"Packed, the files are over 256 MiB, too much to send. {_WAY_OUT}")
            yield piece

"""The checkouts on this machine, and how one passes from a conversation to the next.

A checkout lies at `checkouts/CONVERSATION`, and is renamed when another conversation takes it over. So a path
never shows another job's files, and a follow-up gets back the path by which its CLI knows the conversation.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from depute.formats.locks import locked_folder, try_lock, wait_for_lock
from depute_worker.workspace.checkout.contents import Contents
from depute_worker.workspace.checkout.dependencies.packages import PackageChanges, clear_shelf
from depute_worker.workspace.checkout.history import drop_unclaimed
from depute_worker.workspace.checkout.inventory import Inventory, take_inventory
from depute_worker.workspace.disk import explained, read_json, remove_tree, remove_whole, size_of, write_json
from depute_worker.workspace.measuring.hand_edits import FOUND, LEFT
from depute_worker.workspace.paths import covers, folders_above, is_git_data
from depute_worker.workspace.snapshot.outputs import is_remade
from depute_worker.workspace.snapshot.shadow import Shadow, key_of

#: How the name of a project's landing checkout starts. It belongs to no conversation.
LANDING = "landing-"
_SHELF = "packages"

#: Given a conversation: when its last process ended, in nanoseconds. `None` while it needs its checkout.
Released = Callable[[str], int | None]


@dataclass(frozen=True, kw_only=True)
class CheckoutState:
    """What is known of a conversation's checkout. It outlasts the folder, and lies where no job writes."""

    #: The user's folder that it is a copy of, and the place of the workspace in the copy.
    source: str
    subfolder: str
    #: The branch on which the conversation began, as git's `HEAD` file names it.
    head_file: str = ""
    #: The commit that it began from, if not from the user's files.
    base: str | None = None
    #: For each of its jobs, the other jobs whose results were laid under it.
    foundations: dict[str, list[str]] = field(default_factory=dict)
    #: Failed jobs whose edits lay in the user's folder, and were taken out.
    without: list[str] = field(default_factory=list)
    #: When the folder came to hold the conversation's files. Zero while it does not.
    ready_ns: int = 0
    #: Whether the set-up command has yet to run in it.
    setup_due: bool = False
    #: No other conversation gets the folder.
    reserved: bool = False
    #: What people have written there between two turns, from the checkout's top.
    by_hand: list[str] = field(default_factory=list)
    #: The user's folders and what stands for each.
    moves: dict[str, str] = field(default_factory=dict)
    #: Whether a Python package is in it, which might have been installed from the user's folder.
    has_python: bool = True
    #: A virtual environment to put first on PATH.
    activate: str | None = None
    #: The conversations whose packages are yet to be brought in, once any set-up command has run.
    packages_due: list[str] = field(default_factory=list)


class Holdings(NamedTuple):
    """What a checkout's folder holds now, and what it held when it was made ready, if that is known."""

    now: Inventory
    contents: Contents | None


class Checkout:
    def __init__(self, data: Path, conversation: str) -> None:
        self.data = data
        self.conversation = conversation
        self.folder = data / "checkouts" / conversation
        self.shadows = data / "shadows"
        self.stores = data / "checkouts" / ".objects"
        self.notes = data / "checkouts" / ".state" / conversation
        #: Its claims on those stores.
        self.claims = self.notes / "claims"
        #: What the folder held when it was last made ready. It goes wherever the folder goes.
        self.contents_file = self.notes / "contents.json"
        self.file_times_file = self.notes / "file-times"
        #: Where the conversation's packages are while it has no folder.
        self.package_shelf = self.notes / _SHELF
        #: Of a landing checkout: a link to the run that was last started in it.
        self.last_run = self.notes / "last-run"
        #: The name under which the source's shadow pins the start. No job's id has a dot.
        self.start_name = f"{conversation}.start"

    @contextmanager
    def locked(self) -> Iterator[BinaryIO]:
        """Held for every change to it, but not while an agent works there: that is on the job's record."""
        self.notes.mkdir(mode=0o700, parents=True, exist_ok=True)
        with wait_for_lock(self.notes / "lock") as lock:
            yield lock

    @property
    def state(self) -> CheckoutState | None:
        stored = read_json(self.notes / "state.json")
        return CheckoutState(**stored) if stored else None

    def save(self, state: CheckoutState, **changes: Any) -> CheckoutState:
        state = replace(state, **changes)
        write_json(self.notes / "state.json", asdict(state))
        return state

    @property
    def is_ready(self) -> bool:
        """Format 1 kept no state, and gave a checkout its name only once it was whole."""
        state = self.state
        return self.folder.is_dir() and (state is None or state.ready_ns > 0)

    def size(self) -> int:
        return size_of(self.folder)

    def holdings(self) -> Holdings:
        return Holdings(take_inventory(self.folder), Contents.read(self.contents_file))

    def packages_locked(self) -> AbstractContextManager[int]:
        """Keeps them where they are. Its holder takes no other lock, so two checkouts can share both ways."""
        return locked_folder(self.notes)

    def packages(self, holdings: Holdings | None = None) -> PackageChanges:
        """What the conversation has installed or removed by hand."""
        if self.is_ready and (
            contents := holdings.contents if holdings else Contents.read(self.contents_file)
        ):
            return PackageChanges.in_checkout(
                self.folder, contents.inventory, holdings.now if holdings else None
            )
        return PackageChanges.on_shelf(self.package_shelf, self.folder)

    def landed_shelf(self, job_id: str) -> Path:
        """Where they are as they were when this job landed."""
        return self.notes / f"{_SHELF}-{job_id}"

    def has_packages(self) -> bool:
        """Whether the conversation has changed any, now or by the time that one of its jobs landed."""
        with self.locked():
            return bool(self.packages().paths) or any(self.notes.glob(f"{_SHELF}-*"))

    def drop_packages(self, shelf: Path) -> bool:
        with self.packages_locked():
            clear_shelf(shelf)
        return True

    def vacate(self, holdings: Holdings) -> None:
        """Make the folder free to be changed. After this it is not ready."""
        state = self.state
        if state and state.ready_ns:
            with self.packages_locked():
                if holdings.contents:
                    self.packages(holdings).put_away(self.package_shelf)
                self.save(state, ready_ns=0)

    def set_aside(self) -> Path:
        """Move the folder to where depute never deletes anything."""
        saved = self.data / "saved" / self.conversation / "checkout"
        saved.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        while saved.exists():
            saved = saved.with_name(f"{saved.name}-again")
        return Path(shutil.move(self.folder, saved))

    def shadows_of(self, *subfolders: str) -> list[Shadow]:
        return [Shadow(self.shadows, self.folder / place) for place in dict.fromkeys([".", *subfolders])]

    def touched_since(self, ended_ns: int, inventory: Inventory) -> list[str]:
        """What has been written since it was made ready and since its last job ended.

        That leaves out the files that git and Python write when they only read.
        """
        state = self.state
        moment_ns = max(ended_ns, state.ready_ns if state else 0)
        return [
            path
            for path, changed_ns in inventory.items()
            if changed_ns > moment_ns
            and "__pycache__/" not in path
            and (not is_git_data(path) or "/.git/refs/" in f"/{path}" or "/.git/logs/" in f"/{path}")
        ]

    def has_hand_edits(self, ended_ns: int) -> bool:
        """Whether anything but packages and caches has been written there that no turn's record has."""
        state = self.state
        if state and self._has_earlier_hand_edits(state):
            return True
        return bool(self.without_packages(self.touched_since(ended_ns, take_inventory(self.folder))))

    def _has_earlier_hand_edits(self, state: CheckoutState) -> bool:
        """The next turn that may write takes them over, except for commits and ignored files."""
        records = self.shadows_of(state.subfolder)[-1].records
        if records.baseline(FOUND):
            return True
        left = records.baseline(LEFT) if state.by_hand else None
        unseen = {left.prefix + path for path in left.unseen} if left else set()
        return any(is_git_data(path) or covers(unseen, path) for path in state.by_hand)

    def without_packages(self, paths: list[str]) -> list[str]:
        """And without caches."""
        remade = {folder for folder in folders_above(paths) if is_remade(self.folder, folder)}
        return [path for path in paths if is_git_data(path) or not covers(remade, path)]


class Pool:
    def __init__(self, data: Path) -> None:
        self._data = data.resolve()

    def checkout(self, conversation: str) -> Checkout:
        return Checkout(self._data, conversation)

    def landing_checkout(self, top: Path) -> Checkout:
        return self.checkout(f"{LANDING}{key_of(top)}")

    def checkouts(self) -> list[Checkout]:
        """Those that have a folder."""
        folders = sorted(self._data.glob("checkouts/[!.]*"))
        return [self.checkout(folder.name) for folder in folders]

    def package_shelves(self) -> list[tuple[Checkout, Path]]:
        shelves = self._data.glob(f"checkouts/.state/*/{_SHELF}*")
        return [(self.checkout(shelf.parent.name), shelf) for shelf in shelves]

    def take_over(self, heir: Checkout, released: Released) -> Holdings | None:
        """Give `heir`, which is locked and has no folder, a free one. Returns what that holds now."""
        wanted = heir.state
        assert wanted
        for checkout in self.checkouts():
            with self._if_free(checkout, released, wanted.source) as holdings:
                if holdings:
                    checkout.vacate(holdings)
                    _hand_over(checkout, heir)
                    return holdings
        return None

    def evict(self, conversation: str, released: Released) -> bool:
        """Remove the folder if it is free. The conversation can still get another."""
        checkout = self.checkout(conversation)
        with explained(f"remove {checkout.folder}"), self._if_free(checkout, released) as holdings:
            if holdings:
                checkout.vacate(holdings)
                _remove(checkout)
        return bool(holdings)

    def forget(self, conversation: str, released: Released, *, save: bool = True) -> Path | None:
        """For a conversation whose jobs are about to be removed, and whose folder goes with them.

        If it holds work that is in no result, it is moved to `saved/` instead, and that path is returned.
        """
        checkout, saved = self.checkout(conversation), None
        if not (checkout.folder.exists() or checkout.notes.exists()):
            return None
        with explained(f"remove {checkout.folder}"), checkout.locked():
            state = checkout.state
            if checkout.folder.is_dir() and not checkout.folder.is_symlink():
                checkout.folder.chmod(0o700)
            if save and checkout.is_ready and checkout.has_hand_edits(released(conversation) or 0):
                saved = checkout.set_aside()
            _remove(checkout)
            if state:
                Shadow(checkout.shadows, Path(state.source)).forget(checkout.start_name)
            remove_tree(checkout.notes)
            drop_unclaimed(checkout.stores)
        return saved

    @contextmanager
    def _if_free(
        self, checkout: Checkout, released: Released, source: str | None = None
    ) -> Iterator[Holdings | None]:
        """Lock it and list its files, or else yield `None`."""
        lock = None
        with suppress(FileNotFoundError):  # It is of format 1, or has just been forgotten.
            lock = try_lock(checkout.notes / "lock")
        if not lock:
            yield None
            return
        with lock:
            yield _holdings_if_free(checkout, released, source)


def _holdings_if_free(checkout: Checkout, released: Released, source: str | None) -> Holdings | None:
    state = checkout.state
    if not state or state.reserved or source not in (None, state.source):
        return None
    ended_ns = released(checkout.conversation)
    if ended_ns is None or checkout.folder.is_symlink() or not checkout.folder.is_dir():
        return None
    checkout.folder.chmod(0o700)
    holdings = checkout.holdings()
    if state.ready_ns and checkout.touched_since(ended_ns, holdings.now):
        checkout.save(state, reserved=True)
        return None
    return holdings


def _hand_over(checkout: Checkout, heir: Checkout) -> None:
    """After a crash at any step, neither is ready."""
    state = checkout.state
    assert state
    heir.contents_file.unlink(missing_ok=True)
    checkout.folder.rename(heir.folder)
    with suppress(FileNotFoundError):
        checkout.contents_file.rename(heir.contents_file)
    # The paths are resolved, and the job may have left a symlink in the subfolder's place.
    for old, new in zip(checkout.shadows_of(state.subfolder), heir.shadows_of(state.subfolder), strict=True):
        if new.workspace.is_relative_to(heir.folder):
            old.move_to(new)


def _remove(checkout: Checkout) -> None:
    state = checkout.state
    if state:
        checkout.save(state, ready_ns=0, reserved=False)
    checkout.contents_file.unlink(missing_ok=True)
    for shadow in checkout.shadows_of(*([state.subfolder] if state else [])):
        for name in shadow.records.jobs():
            if name.startswith("checkout."):
                shadow.forget(name)
    remove_whole(checkout.folder, checkout.notes / "trash")

"""Making a conversation's checkout ready, in two steps with the set-up command between them.

The caller holds the checkout's lock. Either step can be repeated after a crash.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from depute.causes import coded
from depute.errors import BadInput
from depute_worker.workspace.checkout.contents import Contents
from depute_worker.workspace.checkout.dependencies import carried, environment, python
from depute_worker.workspace.checkout.dependencies.carried import Carried
from depute_worker.workspace.checkout.dependencies.landed import LandedPackages
from depute_worker.workspace.checkout.dependencies.relocation import Relocation
from depute_worker.workspace.checkout.dependencies.setup import (
    record_setup,
    relocate_setup,
    settings_of,
    still_holds,
)
from depute_worker.workspace.checkout.git_data import GitData, GitDataMaker, switch_to, write_index
from depute_worker.workspace.checkout.inventory import Inventory, differences, note, take_inventory
from depute_worker.workspace.checkout.mirror import Mirror
from depute_worker.workspace.checkout.placing import Placer
from depute_worker.workspace.checkout.pool import Checkout, CheckoutState, Holdings, Pool, Released
from depute_worker.workspace.checkout.start import Editors, Original, Start
from depute_worker.workspace.disk import explained, remove_tree
from depute_worker.workspace.git.command import Confine
from depute_worker.workspace.git.index import index_of
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.measuring.beside import WHOLE
from depute_worker.workspace.measuring.by_products import clear_by_products
from depute_worker.workspace.measuring.hand_edits import FOUND, LEFT, note_hand_edits
from depute_worker.workspace.snapshot.shadow import Shadow


@dataclass(frozen=True, kw_only=True)
class CheckoutSpec:
    """What a checkout is to hold."""

    workspace: Path
    #: The submitter's environment.
    env: Mapping[str, str]
    copy: Sequence[str] = ()
    setup: str | None = None
    check: str | None = None
    base: str | None = None
    #: Whether the conversation has had a checkout, and so starts from the same files again.
    again: bool = False
    #: Writes results into the folder that stands for the workspace.
    lay: Callable[[Path], None] | None = None
    #: The conversations whose hand-installed packages it is to have. Its own may be among them.
    packages_of: Sequence[str] = ()
    #: The commits that `lay` takes back. Their results' packages are left out.
    reverts: Sequence[str] = ()
    editors: Editors = lambda original: ()
    progress: Callable[[str], None] = lambda message: None
    confine: Confine = list


def fill(checkout: Checkout, spec: CheckoutSpec, released: Released) -> CheckoutState:
    """Give it the files to start from, in a free folder if there is one."""
    with explained(f"make a checkout of {spec.workspace}"), ThreadPoolExecutor(1) as beside:
        original = Original.of(spec.workspace)
        own = checkout.holdings() if checkout.is_ready else None
        if own:
            checkout.vacate(own)
        earlier = checkout.state if spec.again else None
        state = earlier or CheckoutState(
            source=str(original.source), subfolder=original.subfolder, base=spec.base
        )
        state = checkout.save(state, ready_ns=0, by_hand=[], packages_due=list(spec.packages_of))
        # The user's folder and the checkout are each looked over once, and neither look needs the other.
        starting = beside.submit(_start_with_git_data, checkout, original, spec, earlier)
        holdings = _find_folder(checkout, released, own)
        start, git = starting.result()
        moves, venv = environment.moves_for(start, checkout.folder, spec.env, spec.check)
        roots = carried.settings_and_named(start, spec.copy, spec.env) | git.copies
        roots |= ({} if spec.setup else carried.dependencies(start)) | venv
        mirror = Mirror(checkout.folder, start, Carried(roots), git, Relocation(moves))
        state = replace(state, head_file=start.head_file, moves=moves)
        try:
            contents = _refresh(checkout, state, spec, mirror, holdings)
        except PermissionError:  # A container may have left files of root's. They must not fail every job.
            if not holdings.now:
                raise
            spec.progress(
                coded(
                    "A used worktree could not be cleared, and is now at {folder}.",
                    code="worktree_set_aside",
                    folder=checkout.set_aside(),
                )
            )
            contents = _refresh(checkout, state, spec, mirror, _new_folder(checkout))
        contents.save(checkout.contents_file)
        for name in (LEFT, FOUND):
            Shadow(checkout.shadows, checkout.folder / original.subfolder).forget(name)
        Shadow(checkout.shadows, checkout.folder).forget(WHOLE)
        due = bool(spec.setup) and not contents.setup
        return checkout.save(state, setup_due=due, has_python=python.has_package(contents.inventory))


def resume(checkout: Checkout, spec: CheckoutSpec) -> CheckoutState:
    """The state of one that is being set up. One of format 1 is reserved, since its start is unknown."""
    original = Original.of(spec.workspace)
    return checkout.state or CheckoutState(
        source=str(original.source),
        subfolder=original.subfolder,
        ready_ns=time.time_ns(),
        setup_due=True,
        reserved=True,
    )


def take_up(checkout: Checkout, spec: CheckoutSpec, ended_ns: int) -> CheckoutState:
    """For a later turn in a checkout that is still ready. Its submitter may have another environment."""
    with explained(f"go on in {checkout.folder}"):
        original = Original.of(spec.workspace)
        state = checkout.state or replace(resume(checkout, spec), setup_due=False)
        shadow = Shadow(checkout.shadows, checkout.folder / state.subfolder)
        if touched := checkout.touched_since(ended_ns, take_inventory(checkout.folder)):
            note_hand_edits(shadow)
            by_hand = {*state.by_hand, *checkout.without_packages(touched)}
            state = replace(state, reserved=True, by_hand=sorted(by_hand))
        if _is_plain(checkout, state.subfolder):
            clear_by_products(shadow)
        start = _start(checkout, original, spec, state)
        moves, roots = environment.moves_for(start, checkout.folder, spec.env, spec.check)
        if not state.moves and not spec.setup:
            roots |= carried.dependencies(start)
        roots = {path: place for path, place in roots.items() if _is_plain(checkout, path)}
        for path, place in roots.items():
            _carry_whole(checkout, original, path, place, Relocation(moves))
        _hide_outside_venvs(checkout.folder, roots)
        if spec.lay:
            _require_own_folders(checkout, state)
            spec.lay(checkout.folder / state.subfolder)
        return checkout.save(state, moves=moves, packages_due=list(spec.packages_of))


def finish(checkout: Checkout, state: CheckoutState, spec: CheckoutSpec, *, runs_code: bool) -> CheckoutState:
    """Mark it ready, now that any set-up has passed; unless its tests would not be of its own code."""
    with explained(f"make {checkout.folder} ready"):
        # After an agent or a person has been there, no inventory can tell the command's work from theirs.
        if state.setup_due and spec.setup and not state.ready_ns:
            contents = Contents.read(checkout.contents_file)
            if contents and contents.is_of_this_boot and not contents.setup:
                record_setup(checkout.folder, contents, spec.setup, spec.env)
                contents.save(checkout.contents_file)
        state = _bring_packages(checkout, state)
        workspace, folder = spec.workspace.resolve(), checkout.folder / state.subfolder
        activate = None
        if state.has_python and (runs_code or spec.check):
            activate = environment.venv_to_activate(workspace, folder, spec.env, state.moves, spec.confine)
        if spec.check:
            relocated = environment.relocated_env(spec.env, state.moves, activate)
            environment.require_private(spec.check, workspace, folder, spec.env, relocated)
            environment.require_self_contained(spec.check, workspace, folder, checkout.folder)
        if state.subfolder != ".":
            Shadow(checkout.shadows, checkout.folder).begin(WHOLE)
        return checkout.save(
            state, ready_ns=state.ready_ns or time.time_ns(), setup_due=False, activate=activate
        )


def open_anew(checkout: Checkout, spec: CheckoutSpec, released: Released) -> Path:
    """For a person. The set-up command is left to the next turn, since it may run a job's code."""
    state = fill(checkout, spec, released)
    with explained(f"make {checkout.folder} ready"):
        state = _bring_packages(checkout, state)
    shadow = Shadow(checkout.shadows, checkout.folder / state.subfolder)
    shadow.begin(LEFT)
    checkout.save(state, ready_ns=time.time_ns(), setup_due=True, reserved=True)
    return shadow.workspace


def _bring_packages(checkout: Checkout, state: CheckoutState) -> CheckoutState:
    """They stay out of the inventory, so that they count as this conversation's own doing."""
    for name in dict.fromkeys(state.packages_due):
        other = Pool(checkout.data).checkout(name)
        if other.notes.exists():
            with other.packages_locked():
                other.packages().bring_to(checkout.folder)
    return replace(state, packages_due=[])


def _start(
    checkout: Checkout, original: Original, spec: CheckoutSpec, earlier: CheckoutState | None
) -> Start:
    pinned = earlier and Start.pinned(checkout.shadows, original, checkout.start_name, earlier.head_file)
    return pinned or Start.now(checkout.shadows, original, checkout.start_name, spec.progress, spec.editors)


def _start_with_git_data(
    checkout: Checkout, original: Original, spec: CheckoutSpec, earlier: CheckoutState | None
) -> tuple[Start, GitData]:
    start = _start(checkout, original, spec, earlier)
    maker = GitDataMaker(checkout.stores, checkout.claims, spec.env)
    if original.repository:
        maker.add(
            "", original.repository, start.head_file or original.repository.head_file(), start.baseline.head
        )
    elif spec.base:
        raise BadInput(
            f"{original.workspace} is in no git repository, so it has no {spec.base}. Drop --base.",
            code="base_needs_repository",
            workspace=original.workspace,
            base=spec.base,
        )
    else:
        maker.add_empty("")
    return start, maker.data


def _find_folder(checkout: Checkout, released: Released, own: Holdings | None) -> Holdings:
    """Its own, which may have been looked over just now, or a free one, or a new one."""
    if checkout.folder.is_symlink():
        checkout.folder.unlink()
    if checkout.folder.is_dir():
        return own or checkout.holdings()
    return Pool(checkout.data).take_over(checkout, released) or _new_folder(checkout)


def _new_folder(checkout: Checkout) -> Holdings:
    checkout.contents_file.unlink(missing_ok=True)
    checkout.folder.mkdir(mode=0o700)
    return Holdings({}, None)


def _refresh(
    checkout: Checkout, state: CheckoutState, spec: CheckoutSpec, mirror: Mirror, holdings: Holdings
) -> Contents:
    """Write the folder's files. What the set-up command made last time stays if it still holds."""
    spellings = sorted(old for old, new in state.moves.items() if new == state.moves[state.source])
    now, contents = holdings
    if not contents or not contents.is_of_this_boot or contents.spellings != spellings:
        contents = Contents(location=str(checkout.folder), spellings=spellings)

    def bring(now: Inventory, unwanted: Sequence[str]) -> set[str]:
        touched = mirror.bring(contents, now, unwanted)
        _complete(checkout, contents, mirror)
        return touched | _lay(checkout, contents, state, spec)

    setup, holds = contents.setup, False
    if setup and spec.setup and setup.settings == settings_of(spec.setup, spec.env):
        holds = still_holds(checkout.folder, contents, setup, bring(now, ()))
        now = dict(contents.inventory)
    if setup and holds:
        relocate_setup(checkout.folder, contents, setup)
    else:
        contents.setup = None
        bring(now, setup.made if setup else ())
    contents.location = str(checkout.folder)
    return contents


def _complete(checkout: Checkout, contents: Contents, mirror: Mirror) -> None:
    """Write the files that are made from the others."""
    indexes = {path: listed for path, listed in mirror.git.indexes.items() if path not in contents.inventory}
    for path, (commit, absent) in indexes.items():
        file_times = _file_times(checkout, contents, mirror) if path == ".git/index" else None
        # A tracked link that was relocated must not be committed that way.
        overlooked = [*absent, *contents.relocated] if path == ".git/index" else absent
        write_index(checkout.folder / path, commit, overlooked, file_times)
    checkout.file_times_file.unlink(missing_ok=True)
    hidden = _hide_outside_venvs(checkout.folder, contents.extras)
    note(contents.inventory, checkout.folder, [*indexes, *hidden])


def _file_times(checkout: Checkout, contents: Contents, mirror: Mirror) -> Path:
    """An index of the checkout's files: its shadow's, once it has one."""
    index = Shadow(checkout.shadows, checkout.folder).folder / "index"
    if not index.exists():
        index = checkout.file_times_file
        index.write_bytes(index_of(checkout.folder, mirror.unaltered_files(contents)))
    return index


def _hide_outside_venvs(folder: Path, carried: Iterable[str]) -> list[str]:
    paths = [f"{venv}/.gitignore" for venv in python.outside_copies(carried)]
    for path in paths:
        (folder / path).unlink(missing_ok=True)
        (folder / path).write_text("*\n")
    return paths


def _lay(checkout: Checkout, contents: Contents, state: CheckoutState, spec: CheckoutSpec) -> set[str]:
    """Do what is for this conversation only, and note it, so that it is undone for the next."""
    if not (state.base or spec.lay):
        return set()
    if state.base:
        switch_to(checkout.folder, state.base, environment.relocated_env(spec.env, {}, None), spec.confine)
        (checkout.folder / state.subfolder).mkdir(parents=True, exist_ok=True)
        if not spec.setup and (repository := Repository.at(Path(state.source))):
            landed = LandedPackages(checkout.data, repository)
            landed.bring_to(checkout.folder, state.base, reverts=spec.reverts, but=spec.packages_of)
    if spec.lay:
        spec.lay(checkout.folder / state.subfolder)
    # Git and depute replace files. A filter may edit one in place, which must not pass for the set-up's work.
    now = take_inventory(checkout.folder, known=None if spec.setup else contents.inventory)
    laid = differences(contents.inventory, now)
    contents.inventory, contents.laid = now, sorted(laid)
    return laid


def _is_plain(checkout: Checkout, path: str) -> bool:
    """Whether no link of a job's would lead depute's own writes elsewhere."""
    return (checkout.folder / path).resolve() == checkout.folder.resolve() / path


def _require_own_folders(checkout: Checkout, state: CheckoutState) -> None:
    git = checkout.folder / ".git"
    own_git = git.is_dir() and not (git / "commondir").exists()
    written = [git, *git.glob("*"), *git.glob("refs/**/*"), *git.glob("logs/**/*"), *git.glob("objects/*")]
    linked = any(path.is_symlink() for path in written if path.name != "hooks")
    if linked or not (own_git and _is_plain(checkout, state.subfolder)):
        raise BadInput(
            f"An earlier turn removed the git data of {checkout.folder}, "
            "or linked it or the workspace elsewhere. Start a new conversation, with --after.",
            code="git_data_removed",
            folder=checkout.folder,
        )


def _carry_whole(
    checkout: Checkout, original: Original, path: str, place: Path, relocation: Relocation
) -> None:
    """Copy a folder that the checkout lacks beside it first, so that a crash leaves no half of it."""
    target, draft = checkout.folder / path, checkout.notes / "draft"
    if target.exists() or not target.parent.is_dir():
        return
    remove_tree(draft)
    draft.mkdir()
    whole, placer = Carried({path: place}), Placer(original.top, draft, relocation)
    for each in sorted(whole.inventory()):
        placer.copy(whole.source_of(each), each)
    if (draft / path).exists():
        (draft / path).rename(target)
    remove_tree(draft)

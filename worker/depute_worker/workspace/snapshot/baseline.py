"""The snapshot that a job starts from, and which files belong in it."""

import hashlib
import time
from collections.abc import Collection
from pathlib import Path

from depute_worker.workspace.disk import stamp
from depute_worker.workspace.git.objects import EMPTY_TREE, Objects
from depute_worker.workspace.git.repository import head_of, top_of
from depute_worker.workspace.paths import outside, prefix_of
from depute_worker.workspace.result.commits import Refs
from depute_worker.workspace.snapshot.capture import Capture, Progress
from depute_worker.workspace.snapshot.displaced import inodes_of, nested_repositories
from depute_worker.workspace.snapshot.ignores import outer_rules
from depute_worker.workspace.snapshot.nested import tracked_among
from depute_worker.workspace.snapshot.permissions import survey
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.scanner import Scan, Scanner
from depute_worker.workspace.snapshot.seed import seed


def take_baseline(
    objects: Objects, workspace: Path, private: Collection[str], progress: Progress, *, in_checkout: bool
) -> Baseline:
    taken_at_ns = time.time_ns()
    cache = objects.folder / "outer-rules.json"
    outer = outer_rules(workspace, private, cache)
    scanner = Scanner(objects, workspace, outer.patterns)
    if scanner.base == EMPTY_TREE and (guess := seed(objects, workspace)) != EMPTY_TREE:
        scanner.rebase(guess)
    scan = scanner.scan()
    if scan.rules_drifted:  # A new pattern may match a tracked file.
        outer = outer_rules(workspace, private, cache, afresh=True)

    def tracked(ignored: Collection[str]) -> set[str]:
        return tracked_among(workspace, ignored, outer.tracked, objects.folder / "nested.json")

    def capture_of(scan: Scan, excluded: Collection[str]) -> Capture:
        paths = scan.drifted | tracked(scan.ignored)
        return Capture(workspace, outside(excluded, paths), scan.unreadable_folders)

    rules = hashlib.sha256(ascii(outer).encode()).hexdigest()
    rules_changed = scan.rules_drifted or rules != scanner.rules
    evicted: set[str] = set()
    if rules_changed:
        evicted = scanner.newly_ignored()
        evicted -= tracked(evicted)
    evicted.update(private)
    capture = capture_of(scan, evicted)
    if rules_changed or not capture.is_small or len(capture) > scanner.drift_allowance:
        base = capture.store(objects, scanner.base, evicted, progress)
        if base == scanner.base:
            scanner.confirm(rules)
        else:
            scanner.rebase(base, rules)
            scan = scanner.scan()  # This fills the index with file times, and lists the evicted as ignored.
            capture = capture_of(scan, private)

    tree = capture.store(objects, scanner.base, progress=progress)
    usual_permissions, permissions = survey(objects, workspace, scanner.base, capture.sizes)
    repositories = nested_repositories(objects, workspace, scanner.base, capture.sizes, scan.entered)
    submodules = {path: Refs.of(workspace / path, labels=in_checkout) for path in repositories}
    return Baseline(
        tree=tree,
        base=scanner.base,
        taken_at_ns=taken_at_ns,
        head=head_of(workspace),
        prefix=prefix_of(workspace, top_of(workspace)),
        patterns=outer.patterns,
        ignored=sorted({*scan.ignored, *private}),
        included=sorted({*outer.tracked, *capture.sizes}),
        skipped={path: [reason, stamp(workspace / path)] for path, reason in capture.skipped.items()},
        inodes=inodes_of(workspace, scan.ignored.difference(private)),
        usual_permissions=usual_permissions,
        permissions=permissions,
        refs=Refs.of(workspace, labels=in_checkout),
        repositories=repositories,
        submodules={path: refs for path, refs in submodules.items() if refs},
    )

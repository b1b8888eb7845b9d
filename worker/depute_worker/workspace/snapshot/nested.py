"""Files that a submodule or nested repository tracks. No ignore rule may hide them."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from depute_worker.workspace.disk import read_json, stamp, write_json
from depute_worker.workspace.git.command import ANY_EXIT_CODE
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.paths import among, with_parents


def tracked_among(workspace: Path, ignored: Collection[str], tracked: Iterable[str], cache: Path) -> set[str]:
    """All that is tracked at or under the ignored paths, given what the outer repository tracks."""
    known = read_json(cache) or {}
    answers = {}
    found = among(tracked, ignored)
    # A tracked path may be a submodule. An untracked repository that is ignored whole stays ignored.
    pending = found | with_parents({path.rpartition("/")[0] for path in ignored} - {""})
    while pending:
        folder = pending.pop()
        if folder in answers or not os.path.lexists(f"{workspace}/{folder}/.git"):
            continue
        if not (repository := Repository.at(workspace / folder)):
            continue
        question = [stamp(repository.git_dir / "index"), *sorted(among(ignored, {folder}))]
        asked, files = known.get(folder, (None, []))
        if asked != question:
            listed = repository.git.fields("ls-files", "-z", accept=ANY_EXIT_CODE)
            files = sorted(among((f"{folder}/{path}" for path in listed), ignored))
        answers[folder] = [question, files]
        found.update(files)
        pending.update(files)
    if answers != known:
        write_json(cache, answers)
    return found

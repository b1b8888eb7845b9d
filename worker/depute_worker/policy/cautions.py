"""What a person should know of a job besides its verdict. Each comes from a measurement, never from prose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from depute.formats.text import counted, one_line
from depute.outcome import Caution, CautionKind

TEXT_LENGTH = 1000
NAMED_COMMITS = 3


@dataclass(frozen=True, kw_only=True)
class RepositoryFacts:
    """What one turn did to its git repository."""

    #: Whether that was a checkout's, and not the user's own.
    private: bool = False
    #: Each new commit's id, subject and number of files.
    commits: Sequence[tuple[str, str, int]] = ()
    #: The branch before and after, or the commit where HEAD was detached.
    switch: tuple[str, str] | None = None
    #: Where HEAD went without a new commit or another branch, as by `git reset`.
    reset_to: str | None = None
    other_branches: Sequence[str] = ()
    #: Its new tags and notes, as people call them.
    labels: Sequence[str] = ()
    #: The submodules and nested repositories in which it left commits.
    submodules: Sequence[str] = ()
    stashes: int = 0
    locks: Sequence[str] = ()
    #: Names its files outside the job's folder that changed, and the file that has those changes.
    outside: str = ""
    outside_patch: str | None = None


@dataclass(frozen=True, kw_only=True)
class Findings:
    #: The turn was free to write, succeeded, and left everything as it was.
    changed_nothing: bool = False
    check_changes: Sequence[str] = ()
    repository: RepositoryFacts = field(default_factory=RepositoryFacts)
    refusals: Sequence[str] = ()
    #: Why some change is not stored.
    partial: str | None = None


def cautions(found: Findings) -> list[Caution]:
    texts = {
        CautionKind.NO_CHANGES: "The job was free to write, and changed no file." * found.changed_nothing,
        CautionKind.CHECK_CHANGED: "; ".join(found.check_changes),
        CautionKind.REPOSITORY_CHANGED: "; ".join(_repository_news(found.repository)),
        CautionKind.BLOCKED: "; ".join(found.refusals),
        CautionKind.PARTIAL_EVIDENCE: found.partial,
    }
    return [Caution(kind=kind, text=one_line(text, TEXT_LENGTH)) for kind, text in texts.items() if text]


def _repository_news(facts: RepositoryFacts) -> Iterator[str]:
    """In a checkout, only work that is in none of its files is news."""
    if not facts.private:
        if facts.outside:  # The patch comes first, since a long text is cut at its end.
            patch = f" but in {facts.outside_patch}" if facts.outside_patch else ""
            yield f"files outside its folder changed, and are not in its diff{patch}: {facts.outside}"
        for commit, subject, files in facts.commits[-NAMED_COMMITS:]:
            yield f'committed {commit[:10]} "{one_line(subject, 60)}" ({counted(files, "file")})'
        if len(facts.commits) > NAMED_COMMITS:
            yield f"made {counted(len(facts.commits), 'commit')} in all"
        if facts.switch:
            yield f"switched from {facts.switch[0]} to {facts.switch[1]}"
        if facts.reset_to:
            yield f"moved HEAD to {facts.reset_to[:10]}"
        yield from (f"left git's {lock} behind, which blocks git until you remove it" for lock in facts.locks)
    yield from (f"left commits on the branch {branch}" for branch in facts.other_branches)
    yield from (f"made {label}" for label in facts.labels)
    yield from (f"left commits in the nested repository {path}" for path in facts.submodules)
    if facts.stashes:
        yield f"stashed changes {counted(facts.stashes, 'time')}"

"""What a person should know of a job besides its verdict. Each comes from a measurement, never from prose."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from depute.causes import coded
from depute.formats.text import counted, joined, one_line, short_commit
from depute.outcome import Caution, CautionKind

NAMED_COMMITS = 3
NO_CHANGES = coded("The job was free to write, and changed no file.", code="no_changes")
NO_CHANGES_SEEN = coded(
    "The job was free to write, and changed no file, unless git ignores it.", code="no_changes_seen"
)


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
    #: It ran commands in the user's folder, where not every change to an ignored file is seen.
    may_have_hidden_changes: bool = False
    check_changes: Sequence[str] = ()
    repository: RepositoryFacts = field(default_factory=RepositoryFacts)
    refusals: Sequence[str] = ()
    #: For each secret that is new to the result's files: its variable's name, and a file that holds it.
    secrets: Mapping[str, str] = field(default_factory=dict)
    #: Why some change is not stored.
    partial: str | None = None


def cautions(found: Findings) -> list[Caution]:
    unchanged = NO_CHANGES_SEEN if found.may_have_hidden_changes else NO_CHANGES
    sentences: dict[CautionKind, Sequence[str]] = {
        CautionKind.NO_CHANGES: [unchanged] * found.changed_nothing,
        CautionKind.CHECK_CHANGED: found.check_changes,
        CautionKind.SECRET_WRITTEN: [
            coded("{path} holds the value of {name}", code="holds_secret_value", path=path, name=name)
            for name, path in found.secrets.items()
        ],
        CautionKind.REPOSITORY_CHANGED: list(_repository_news(found.repository)),
        CautionKind.BLOCKED: found.refusals,
        CautionKind.PARTIAL_EVIDENCE: [found.partial] if found.partial else [],
    }
    return [Caution(kind=kind, text=joined(said)) for kind, said in sentences.items() if said]


def _repository_news(facts: RepositoryFacts) -> Iterator[str]:
    """In a checkout, only work that is in none of its files is news."""
    if not facts.private:
        yield from _news_in_place(facts)
    yield from (
        coded("left commits on the branch {branch}", code="left_on_branch", branch=branch)
        for branch in facts.other_branches
    )
    yield from (coded("made {label}", code="made_label", label=label) for label in facts.labels)
    yield from (
        coded("left commits in the nested repository {path}", code="left_in_nested", path=path)
        for path in facts.submodules
    )
    if facts.stashes:
        yield coded(
            "stashed changes {times}",
            code="stashed",
            times=counted(facts.stashes, "time"),
            count=facts.stashes,
        )


def _news_in_place(facts: RepositoryFacts) -> Iterator[str]:
    if facts.outside:  # The patch comes first, since a long text is cut at its end.
        patch = (
            coded(" but in {patch}", code="but_in_patch", patch=facts.outside_patch)
            if facts.outside_patch
            else ""
        )
        yield coded(
            "files outside its folder changed, and are not in its diff{patch}: {paths}",
            code="changed_outside",
            patch=patch,
            paths=facts.outside,
        )
    for commit, subject, files in facts.commits[-NAMED_COMMITS:]:
        yield coded(
            'committed {commit} "{subject}" ({files})',
            code="committed",
            commit=short_commit(commit),
            subject=one_line(subject, 60),
            files=counted(files, "file"),
            count=files,
        )
    if len(facts.commits) > NAMED_COMMITS:
        yield coded("made {count:,} commits in all", code="commits_in_all", count=len(facts.commits))
    if facts.switch:
        yield coded("switched from {old} to {new}", code="switched", old=facts.switch[0], new=facts.switch[1])
    if facts.reset_to:
        yield coded("moved HEAD to {commit}", code="moved_head", commit=short_commit(facts.reset_to))
    yield from (
        coded("left git's {lock} behind, which blocks git until you remove it", code="left_lock", lock=lock)
        for lock in facts.locks
    )

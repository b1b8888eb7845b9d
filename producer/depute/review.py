"""What reviewing a result gives back: its diff, and what an action on it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from depute.errors import Conflict
from depute.formats.text import counted, printable, short_commit
from depute.outcome import Change, Record

LISTED_FILES = 50

Action = Literal["apply", "revert", "undo", "discard"]
_DONE = {"apply": "Applied", "revert": "Reverted", "undo": "Restored"}


@dataclass(frozen=True)
class Diff:
    changes: list[Change]
    #: Why the changes are partial.
    changes_note: str | None
    #: As `git apply` takes it.
    patch: bytes = b""


class NeedsConsent(Conflict):
    """A revert would take out changes that may be a person's, or would leave some in. Nothing was changed."""

    def __init__(self, reason: str, paths: Sequence[str], patch: bytes) -> None:
        super().__init__(f"{reason} Nothing was changed. To go on, add --all, or choose files with --path.")
        self.reason = reason
        self.paths = list(paths)
        #: What the revert would do to those files.
        self.patch = patch


class Reviewed(Record):
    """What an action did. Paths are spelled as in `Change.path`."""

    #: The last of `jobs`. `undo` takes this one.
    job: str
    jobs: list[str]
    action: Action
    changed: list[str] = Field(default_factory=list)
    #: Files that now hold conflict markers.
    conflicts: list[str] = Field(default_factory=list)
    #: Changes that were left alone: they were not chosen, or a person has reworked them since.
    kept: list[str] = Field(default_factory=list)
    #: Ignored files that the result keeps, and that were not named.
    ignored: list[str] = Field(default_factory=list)
    #: Changes whose content was never stored.
    unmeasured: list[str] = Field(default_factory=list)
    #: Branches, tags, stashes and commits in submodules that are only in the result.
    elsewhere: list[str] = Field(default_factory=list)

    #: The commit that has reverted a landed result, and its branch.
    commit: str | None = None
    branch: str | None = None
    #: The follow-ups that were asked to mend a conflict, and whose results are not applied yet.
    mending: list[str] = Field(default_factory=list)

    def text(self) -> str:
        if self.branch:
            done = f"Reverted by commit {short_commit(self.commit)} on {self.branch}:" if self.commit else ""
            lines = list(_listed(done, self.changed)) or [
                f"Nothing to do: {self.branch} is that way already."
            ]
            return printable("\n".join(lines))
        if self.action == "discard":
            return f"Discarded {', '.join(self.jobs)}. Until `depute gc` removes it, a result can be applied."
        lines = [
            *_listed(f"{_DONE[self.action]} {counted(len(self.changed), 'file')}:", self.changed),
            *(
                []
                if self.changed or self.kept or self.mending or self.unmeasured
                else ["Nothing to do: your files are that way already."]
            ),
            *_listed("! Conflict markers to resolve in:", self.conflicts),
            *_listed("Left as you have them:", self.kept),
            *_listed("Left out, since git ignores them (--path brings them):", self.ignored),
            *_listed("Left alone, since their content is not stored:", self.unmeasured),
            *_listed(f"Only in the result, which stays pending (depute open {self.job}):", self.elsewhere),
            *_listed("! Not applied yet. See how the mending went with `depute wait ID`:", self.mending),
        ]
        if self.changed and self.action != "undo":
            lines.append(f"To take it back: depute {self.action} --undo {self.job}")
        return printable("\n".join(lines))


def _listed(heading: str, names: Sequence[str]) -> Iterator[str]:
    if names:
        yield heading
        yield from (f"  {name}" for name in names[:LISTED_FILES])
    if len(names) > LISTED_FILES:
        yield f"  … and {len(names) - LISTED_FILES:,} more"

"""The rules on files and commits: what landed, what is still to be had, and what was left alone."""

from collections import Counter
from functools import cache

from depute.errors import DeputeError
from depute_worker.machine.opening import open_result
from tests.chaos.cast import craft
from tests.chaos.mix import BRANCHES, FOLDERS, PROJECT
from tests.chaos.project import BYSTANDER_FILES, FIRST_FILES


def rulings(arena, jobs):
    """Each broken rule, with how. `jobs` are depute's records, by name."""
    if not arena.project:
        return
    scene = Scene(arena)
    rules = {
        "landed twice": scene.repeated_landings(),
        "landed unchecked": scene.unchecked_commits(),
        "result lost": [*scene.lost_results(jobs), *scene.dropped_work()],
        "user's content lost": scene.lost_content(),
        "change outside its folder": [*scene.strange_files(), *scene.strange_commits()],
        "wrong verdict": scene.untrue_reviews(jobs),
    }
    for rule, problems in rules.items():
        yield from ((rule, problem) for problem in problems)


class Scene:
    """The files and the history, as they are after the run."""

    def __init__(self, arena):
        self.arena, self.project, self.ledger = arena, arena.project, arena.ledger.entries()
        self.asked = arena.user_ledger.entries(event="asked")
        self.writers = {entry["name"] for entry in self.ledger if entry["event"] == "wrote"}
        self.files_at = cache(self.project.files_at)
        self.folders = {name: craft.files_in(arena.stack.workspace / name) for name in (*FOLDERS, PROJECT)}
        self.branches = {name: self.files_at(name) for name in self.project.branches()}
        #: By job id. A follow-up that mends a result has that result's name.
        self.names = {entry["job"]: entry["name"] for entry in self.ledger}
        self.names |= {ids[0]: name for name, ids in arena.ids.items()}
        #: Those that the user did not make.
        own = {entry["message"] for entry in arena.user_ledger.entries(event="committed")}
        self.commits = [commit for commit in self.project.history()[:-1] if commit.subject not in own]

    def _names_in(self, commit):
        return {self.names[job_id] for job_id in (*commit.lands, *commit.reverts) if job_id in self.names}

    def _turns_in(self, commit):
        return {turn for name in self._names_in(commit) for turn in self.arena.parts[name].conversation}

    def _sides(self, commit):
        return self.files_at(commit.parent), self.files_at(commit.id)

    def _asked(self, name):
        """The commands that the user has given for its result."""
        return {entry["command"] for entry in self.asked if name in entry["names"]}

    # Each result lands at most once.

    def repeated_landings(self):
        """Each result is asked to land on one branch only, and never again after a revert."""
        named = Counter(name for each in self.commits if each.lands for name in self._names_in(each))
        yield from (
            f"{self.arena.label(name)} has {count} commits" for name, count in named.items() if count > 1
        )
        for place, files in (self.branches | {"the user's folder": self.folders[PROJECT]}).items():
            for line, count in Counter(files[craft.SHARED].splitlines()).items():
                if count > 1:
                    yield f"{place} has {line!r} {count} times"

    # Every landed commit passes its check.

    def unchecked_commits(self):
        passed = {(entry["name"], entry["files"]) for entry in self.ledger if entry["event"] == "passed"}
        for commit in self.commits:
            files, names = self.files_at(commit.id), self._names_in(commit)
            if not any(craft.passes(files, name) for name in names):
                yield f"{commit.id} of {sorted(names)} fails the check"
            elif not any((name, craft.digest(files)) in passed for name in names):
                yield f"no check has passed on the files of {commit.id} of {sorted(names)}"

    # No pending result is lost.

    def lost_results(self, jobs):
        """What an agent wrote is in the user's hands or still to be had, unless the user has rejected it."""
        for name in self.writers & jobs.keys():
            job, label = jobs[name], self.arena.label(name)
            if job and (not job.ended or self.arena.excuses_no_evidence(job)):
                continue
            if job and job.review == "pending":
                yield from (f"{label} is pending, but {problem}" for problem in self._flaws(name, job))
            elif not self._places_of(name) and not self._asked(name) & {"discard", "revert"}:
                yield f"{label} is in no folder and on no branch, and is {job.review if job else 'gone'}"

    def _flaws(self, name, job):
        try:
            patch = self.arena.client.diff(job.id)
            folder = open_result(self.arena.client, job.id)
        except DeputeError as error:
            yield f"cannot be had: {error}"
            return
        if f"b/{craft.file_of(name)}\n" not in patch.decode():
            yield "its diff lacks its file"
        if not (folder / craft.file_of(name)).exists():
            yield f"{folder} lacks its file"

    def _places_of(self, name):
        folder = self.arena.parts[name].folder
        places = self.branches | {"folder": self.folders[folder]}
        return {place for place, files in places.items() if craft.file_of(name) in files}

    def dropped_work(self):
        for entry in self.ledger:
            if entry["event"] == "missing":
                yield f"{self.arena.label(entry['name'])} began without the work of {entry['turn']}"
        for commit in self.commits:
            before, after = (_lines(files) for files in self._sides(commit))
            own = {craft.line_of(name) for name in self._turns_in(commit)} if commit.reverts else set()
            if dropped := before - after - own:
                yield f"{commit.id} of {sorted(self._names_in(commit))} drops {sorted(dropped)}"

    def untrue_reviews(self, jobs):
        by_git = {}
        for commit in reversed(self.commits):
            by_git |= dict.fromkeys(self._turns_in(commit), "landed" if commit.lands else "reverted")
        for name, job in jobs.items():
            if not job or name not in self.writers:
                continue
            if by_git.get(name, job.review) != job.review:
                yield f"{self.arena.label(name)} is {job.review}, but git has it as {by_git[name]}"
            places = self._places_of(name)
            due = {"applied": {"folder"}, "landed": {job.landed_on}}.get(job.review, set())
            if BRANCHES[0] in places:  # It is checked out.
                due = due | {"folder"}
            # The other branch may have caught up with that one between a landing and its revert.
            inherited = {BRANCHES[1]} if "land" in self._asked(name) else set()
            if due - places or (job.review == "reverted" and places - inherited):
                yield f"{self.arena.label(name)} is {job.review}, and its file is in {sorted(places)}"

    # None of the user's content is lost.

    def lost_content(self):
        deeds, files = self.arena.user_ledger.entries, self.folders[PROJECT]
        saved = [(path, line) for path, text in FIRST_FILES.items() for line in text.splitlines()]
        for path, line in [*saved, *((entry["path"], entry["line"]) for entry in deeds(event="saved"))]:
            if line not in files.get(path, "").splitlines():
                yield f"{path} lacks {line!r}"
        subjects = self.project.git("log", "--format=%s", BRANCHES[0]).splitlines()
        for entry in deeds(event="committed"):
            if entry["message"] not in subjects:
                yield f"{BRANCHES[0]} lacks the commit {entry['message']!r}"
        for path, text in {entry["path"]: entry["text"] for entry in deeds(event="staged")}.items():
            if self.project.run_git("show", f":{path}").stdout != text:
                yield f"the index lacks what was staged of {path}"

    # Nothing outside a job's folder changes.

    def strange_files(self):
        if (found := craft.files_in(self.project.bystander)) != BYSTANDER_FILES:
            yield f"{self.project.bystander} holds {sorted(found)}"
        for entry in self.ledger:
            if entry["event"] == "litter":
                yield f"{self.arena.label(entry['name'])} found litter {entry['found']} in its checkout"
        welcome = [name for name in self.arena.parts if self._may_reach_the_project(name)]
        explained = {
            *FIRST_FILES,
            *(entry["path"] for entry in self.arena.user_ledger.entries(event="saved")),
        }
        explained.update(*map(craft.files_of, welcome))
        for path in self.folders[PROJECT].keys() - explained:
            yield f"the user's folder has {path}"
        for folder in FOLDERS:
            for name, part in self.arena.parts.items():
                if craft.file_of(name) in self.folders[folder] and part.holds != folder:
                    yield f"{folder} has the file of {self.arena.label(name)}"

    def _may_reach_the_project(self, name):
        part = self.arena.parts[name]
        lands_there = part.script.options.get("land") == BRANCHES[0] or "land" in self._asked(name)
        is_applied = self._asked(name) & {"apply", "apply --mend"}
        return part.holds == PROJECT or lands_there or bool(is_applied)

    def strange_commits(self):
        """A commit holds its own jobs' work, and so none that the user has left uncommitted."""
        for commit in self.commits:
            (before, after), turns = self._sides(commit), self._turns_in(commit)
            changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
            strange = changed.difference(*map(craft.files_of, turns))
            strange |= _lines(after) - _lines(before) - set(map(craft.line_of, turns))
            if strange:
                yield f"{commit.id} of {sorted(turns)} has {sorted(strange)}"


def _lines(files):
    return set(files[craft.SHARED].splitlines())

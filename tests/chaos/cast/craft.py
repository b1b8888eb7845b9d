"""What agents write in the project, and what its check demands. The judge goes by the same definitions.

Each job makes a file of its own. It may also *contest* something with other jobs:

    line      it adds a line at the top of the shared file, so that two jobs conflict
    number    it takes the next free number, so that two jobs merge cleanly and then fail the check
"""

import hashlib
import re
from pathlib import Path

SHARED = "shared.txt"
SOUND = "sound\n"
#: Git ignores it, and no result keeps it. It must never reach another conversation.
LITTER = "__pycache__"
#: Matches each line that is contested.
CONTESTED = "^Work of|has taken the number"
_CONFLICT = re.compile(r"^<{7}[^\n]*\n(.*?)^={7}\n(.*?)^>{7}[^\n]*\n", re.DOTALL | re.MULTILINE)


def file_of(name):
    return f"{name}.txt"


def number_file_of(name):
    return f"numbers/{name}"


def line_of(name):
    return f"Work of {name}."


def steering_of(name):
    return f"Go ahead, {name}."


def files_of(name):
    """All that the job may change."""
    return {file_of(name), number_file_of(name), SHARED}


def files_in(folder):
    """The text of each file that a commit of this folder would hold."""
    tops = [path for path in folder.iterdir() if path.name not in (".git", LITTER)]
    paths = [path for top in tops for path in (top, *top.rglob("*")) if path.is_file()]
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def digest(files):
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]


def passes(files, name):
    """The job's own files may be absent, as in the commit that reverts it."""
    has_markers = _CONFLICT.search(files[SHARED])
    return files.get(file_of(name), SOUND) == SOUND and not has_markers and not _shares_number(files, name)


def _numbers(files):
    return {path: int(text.split()[-1]) for path, text in files.items() if path.startswith("numbers/")}


def _shares_number(files, name):
    numbers = _numbers(files)
    return numbers.pop(number_file_of(name), None) in numbers.values()


def _resolved(text, conversation):
    """The lower side of a conflict may have lines that the branch has taken out, or has never had."""
    own = {line_of(name) for name in conversation}

    def both(conflict):
        upper, lower = (side.splitlines() for side in conflict.groups())
        return "".join(f"{line}\n" for line in (*upper, *(line for line in lower if line in own - {*upper})))

    return _CONFLICT.sub(both, text)


def contribution(files, conversation, contests):
    """The files that its last turn writes, in a first attempt, a repeated one and a mending round alike."""
    name = conversation[-1]
    heading, *lines = _resolved(files[SHARED], conversation).splitlines()
    if "line" in contests and line_of(name) not in lines:
        lines.insert(0, line_of(name))
    wanted = {SHARED: "".join(f"{line}\n" for line in (heading, *lines))}
    if "number" in contests and (number_file_of(name) not in files or _shares_number(files, name)):
        number = max(_numbers(files).values(), default=0) + 1
        wanted[number_file_of(name)] = f"{name} has taken the number {number}\n"
    return {path: text for path, text in wanted.items() if files.get(path) != text}


def write_whole(path, text):
    """So that an agent which is killed leaves no torn file."""
    draft = Path(LITTER, "draft")
    draft.write_text(text)
    Path(path).parent.mkdir(exist_ok=True)
    draft.replace(path)

"""Finding the paths that a program says it was not allowed to touch. The kernel tells only the program."""

import re

MAX_PATHS = 50
#: How much of a line is read on each side of the error.
_REACH = 1000

#: The system's own words. With other words in brackets after them, they are ssh's.
_REFUSED = re.compile(r"(?:[Pp]ermission denied|[Oo]peration not permitted)(?! \((?!os error))")
_QUOTED = re.compile(r"""(?<!\w)['"`\u2018]([^'"`\u2019\0]+)['"`\u2019](?!\w)""")
#: A whole path may hold spaces. Any other is one word.
_BARE = re.compile(r"(?:^|\s)(/[^:\0]*|[^\s:\0]+): $")


def refused_paths(output: str) -> list[str]:
    paths: list[str] = []
    for error in _REFUSED.finditer(output):
        before = output[max(0, error.start() - _REACH) : error.start()].rpartition("\n")[2]
        after = output[error.end() : error.end() + _REACH].partition("\n")[0]
        paths += (
            _QUOTED.findall(after)
            or _QUOTED.findall(before)
            or _BARE.findall(before)
            or after.split(": ")[1:2]
        )
        if len(paths) >= MAX_PATHS:
            break
    return list(dict.fromkeys(paths))

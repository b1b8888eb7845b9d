"""Paths inside a workspace: relative, with slashes, and with surrogates for bytes that are not UTF-8."""

import os
from collections.abc import Collection, Container, Iterable, Iterator
from pathlib import Path

from depute.causes import coded

_MOST_NAMES_SHOWN = 10


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def covers(places: Container[str], path: str) -> bool:
    """Whether the path is one of these, or lies in one."""
    return path in places or any(parent in places for parent in parents(path))


def among(paths: Iterable[str], places: Container[str]) -> set[str]:
    return {path for path in paths if covers(places, path)}


def outside(places: Collection[str], paths: set[str]) -> set[str]:
    return paths - among(paths, places) if places else paths


def folders_above(paths: Iterable[str]) -> set[str]:
    folders = {path.rpartition("/")[0] for path in paths} - {""}
    return folders.union(*map(parents, folders))


def with_parents(paths: Iterable[str]) -> set[str]:
    places = set(paths)
    return places | folders_above(places)


def is_ignore_file(path: str) -> bool:
    return path == ".gitignore" or path.endswith("/.gitignore")


def is_git_data(path: str) -> bool:
    return "/.git/" in f"/{path.lower()}/"


def as_unicode(path: str) -> str:
    """The path as valid Unicode, for JSON and for people."""
    return os.fsencode(path).decode(errors="backslashreplace")


def listing(paths: Collection[str]) -> str:
    shown = ", ".join(map(as_unicode, sorted(paths)[:_MOST_NAMES_SHOWN]))
    more = len(paths) - _MOST_NAMES_SHOWN
    return (
        coded("{shown} and {more} more", code="and_more", shown=shown, more=f"{more:,}")
        if more > 0
        else shown
    )


def inside(workspace: Path, places: Iterable[Path]) -> set[str]:
    """Those of the places that lie below the workspace, relative to it."""
    return {place.relative_to(workspace).as_posix() for place in places if workspace in place.parents}


def prefix_of(folder: Path, top: Path) -> str:
    """What turns a path in the folder into one that counts from the top."""
    return "".join(f"{part}/" for part in folder.relative_to(top).parts)


def locate(workspace: Path, names: Iterable[str]) -> set[str]:
    """The paths that a tool may have meant. Naming a symlink may change the link, or what it leads to."""
    places = []
    for name in names:
        try:
            path = workspace / name
            places += [Path(os.path.realpath(path)), Path(os.path.realpath(path.parent), path.name)]
        except ValueError:  # No file has such a name.
            continue
    return inside(workspace, (place for place in places if place.name != ".."))

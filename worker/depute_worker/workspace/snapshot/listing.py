"""The paths in a scanner's base, kept on disk because listing a large tree costs as much as a scan."""

from typing import Literal

from depute_worker.workspace.disk import read_json, write_json
from depute_worker.workspace.git.objects import FOLDER, Objects


def paths_in(objects: Objects, base: str, kind: Literal["files", "folders"]) -> list[str]:
    known_base, paths = read_json(objects.folder / f"base.{kind}.json") or (None, [])
    if known_base == base:
        return list(paths)
    found: dict[str, list[str]] = {"files": [], "folders": []}
    for record in objects.git.fields("ls-tree", "-r", "-t", "-z", base):
        found["folders" if record.startswith(FOLDER) else "files"].append(record.partition("\t")[2])
    for name, listed in found.items():
        write_json(objects.folder / f"base.{name}.json", [base, listed])
    return found[kind]

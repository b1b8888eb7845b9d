"""The dashboard's modules as one script, and its styles as one sheet.

A request costs a browser far more than a small file's contents do, and there are some sixty files. They are
joined as they are asked for, so there is nothing to build. The modules keep to the little that this takes:
named imports and exports of constants, functions and classes, with no cycle.
"""

import re
from graphlib import TopologicalSorter
from pathlib import Path
from posixpath import dirname, join, normpath

#: A later one wins.
SHEETS = (
    "base",
    "controls",
    "frame",
    "jobs",
    "job",
    "evidence",
    "diff",
    "desk",
    "forms",
    "usage",
    "rendered",
)

_IMPORT = re.compile(r'^import \{(?P<names>[^}]*)\} from "(?P<path>[^"]+)";', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|class|(?:async )?function\*?) (\w+))", re.MULTILINE)


def styles(folder: Path) -> str:
    return "".join((folder / f"{name}.css").read_text("utf-8") for name in SHEETS)


def script(folder: Path) -> str:
    """Each module is a block, which comes after those that it imports."""
    sources = {file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in folder.rglob("*.js")}
    exports = {module: _EXPORT.findall(source) for module, source in sources.items()}
    needs: dict[str, list[str]] = {module: [] for module in sorted(sources)}

    def block(module: str) -> str:
        def declaration(line: re.Match[str]) -> str:
            other = normpath(join(dirname(module), line["path"]))
            if missing := set(re.findall(r"(\w+)(?: as \w+)?", line["names"])).difference(exports[other]):
                raise ImportError(f"{module} imports {sorted(missing)}, which {other} does not export.")
            needs[module].append(other)
            return f'const {{{line["names"].replace(" as ", ": ")}}} = modules["{other}"];'

        body = _EXPORT.sub("", _IMPORT.sub(declaration, sources[module]))
        return f'{{ // {module}\n{body}modules["{module}"] = {{ {", ".join(exports[module])} }};\n}}\n'

    blocks = {module: block(module) for module in sources}
    return "const modules = {};\n" + "".join(blocks[each] for each in TopologicalSorter(needs).static_order())

"""A fake agent that does random things to its folder. Each line that it writes is a unique word."""

import itertools
import os
import random
import shlex
from pathlib import Path

from agent import ok, shell, tool_end, tool_start

LARGE_BYTES = 65 * 2**20


def texts():
    found = (path for path in Path().rglob("*.txt") if not {".git", "out"} & set(path.parts))
    return sorted(str(path) for path in found if path.is_file())


def meddle(seed, name, in_place):
    """The answer lists what it did."""
    chance, numbers, done = random.Random(seed), itertools.count(), []

    def word(owner="agent"):
        return f"{owner}_{name}_{next(numbers)}_\n"

    def write(path):
        content = "".join(word() for _ in range(6))
        call = tool_start("Write", file_path=os.path.abspath(path), content=content)
        Path(path).write_text(content)
        tool_end(call)

    def replace_a_line(path, new):
        text = Path(path).read_text()
        old = chance.choice(text.splitlines(keepends=True))
        Path(path).write_text(text.replace(old, new))
        return old

    def edit(path):
        new = word()
        old = replace_a_line(path, new)
        tool_end(tool_start("Edit", file_path=os.path.abspath(path), old_string=old, new_string=new))

    def edit_beside_the_user(path):
        steps = [lambda: edit(path), lambda: in_place and replace_a_line(path, word("user"))]
        for step in chance.sample(steps, 2):
            step()

    fresh = f"{name}.txt"
    commit = (
        "git add -A . ':!*.bin' ':!*lib'; git -c user.name=A -c user.email=a@example.invalid commit -qm Work"
    )
    deeds = {
        "create": lambda path: write(f"new_{next(numbers)}_{fresh}"),
        "edit": edit,
        "edit again": edit,
        "edit beside the user": edit_beside_the_user,
        "append": lambda path: shell(f"printf {shlex.quote(word())} >> {path}"),
        "move": lambda path: shell(f"mv -n {path} {Path(path).with_name(fresh)}"),
        "move and rewrite": lambda path: (
            shell(f"mv {path} {Path(path).with_name(fresh)}"),
            write(Path(path).with_name(fresh)),
        ),
        "delete": lambda path: shell(f"rm {path}"),
        "commit": lambda path: shell(commit),
        "ignored": lambda path: shell(f"mkdir -p out; printf {shlex.quote(word())} > out/{fresh}"),
        "large": lambda path: (Path(f"{name}.bin").touch(), os.truncate(f"{name}.bin", LARGE_BYTES)),
        "move repository": lambda path: shell(f"test -d lib && mkdir -p {name} && mv lib {name}/lib"),
    }
    weights = {"large": 0.2, "move repository": 0.4}
    for deed in chance.choices(list(deeds), [weights.get(deed, 1) for deed in deeds], k=chance.randint(1, 3)):
        path = chance.choice(texts() or [None])
        deeds[deed if path else "create"](path)
        done.append(f"{deed} {path}")
    outputs = [path.read_text().strip() for path in Path().glob(f"out/{fresh}")]
    ok(f"{'; '.join(done)}\n{' '.join(outputs)}")

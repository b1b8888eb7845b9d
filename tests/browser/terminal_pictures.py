"""The manual's pictures of a real terminal: `python -m tests.browser.terminal_pictures docs/images`.

The commands run in a shell on a pseudo-terminal, and only the agent is a script.
"""

import io
import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from tests.browser.chromium import chromium
from tests.browser.morning import repository
from tests.stack import Stack
from tests.terminal import PROMPT, Terminal

COLUMNS, LINES = 80, 24
#: Black, red, green, yellow, blue, magenta, cyan and white.
COLOURS = "484f58", "ff7b72", "56d364", "e3b341", "79c0ff", "d2a8ff", "56d4dd", "e6edf3"
THEME = TerminalTheme((22, 27, 34), (230, 237, 243), [tuple(bytes.fromhex(each)) for each in COLOURS])
#: The font that rich names would have to be fetched.
STYLE = "<style>svg { width: 700px } text { font-family: 'DejaVu Sans Mono' }</style>"
#: The review's keys are dim for a second, and then bold.
KEY_COUNTS = b"\x1b[0;1;7m l"
TESTS = """from shop import total


def test_total():
    assert total([1, 2]) == 3
    assert total([]) == 0
    assert total(range(10**6)) == 499999500000
"""
#: For each task, the files that its agent writes, its answer and its cost.
WORK = {
    "Add CSV export": ({"export.py": "import csv\n"}, "Done.", 0.41),
    "Log slow queries": ({"queries.py": "SLOW_SECONDS = 0.2\n"}, "Done.", 0.28),
    "Fix the flaky login test": ({"login.py": "COOKIE = 'session'\n"}, "Done.", 0.64),
    "Speed up the test suite": (
        {"test_shop.py": "".join(TESTS.splitlines(keepends=True)[:-1])},
        "The suite is **faster** now. Most of its time went on one large sum.",
        0.11,
    ),
    "Settle the date format in reports": (
        {},
        "Should dates be ISO 8601, or follow the locale?",
        0.06,
    ),
}
AGENT = f"""
files, answer, cost = next(work for task, work in {WORK!r}.items() if task in prompt)
for name, text in files.items():
    write(name, text)
ok(answer, cost=cost)
"""
FILES = {
    "TODO.md": "".join(f"- [ ] {task}\n" for task in WORK),
    "shop.py": "def total(prices):\n    return sum(prices)\n",
    "test_shop.py": TESTS,
    ".gitignore": "__pycache__/\n",
    ".depute/config.toml": '[job]\ncheck = "pytest -q"\n',
}


def play(stack):
    """What the terminal was sent: in the evening and the morning, and for one job of the review."""
    stack.workspace = repository(stack.folder / "shop", FILES)
    stack.configure(trusted=[str(stack.workspace)], chain=[stack.agent("claude", AGENT)])
    stack.cli("up")
    with Terminal(stack, COLUMNS, LINES) as terminal:
        terminal.type("depute submit --batch TODO.md --land night    # in the evening\n")
        terminal.until(lambda: terminal.text.count(PROMPT) == 2)
        stack.client.wait_many([job.id for job in stack.client.batch(stack.workspace / "TODO.md")])
        terminal.type("\n")
        terminal.until(lambda: terminal.text.count(PROMPT) == 3)
        terminal.type("depute review                                 # in the morning\n")
        terminal.see("q quits")
        night = terminal.raw.decode().replace(PROMPT, "$")
        terminal.type("\n")
        terminal.see("ISO 8601")
        terminal.type("s")
        terminal.see("499999500000")
        terminal.until(lambda: KEY_COUNTS in terminal.raw)
        before = len(terminal.raw)
        terminal.resize(COLUMNS, LINES - 3)  # The screen is then drawn whole, and not as changes to the last.
        terminal.until(lambda: b"quit" in terminal.raw[before:])
        return {"night": night, "review": terminal.raw[before:].decode()}


def draw(browser, sent, file):
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(re.sub(r"\r|\x1b\[\?\d+[hl]", "", sent)), end="\n\n")
    with browser.new_page(device_scale_factor=2) as page:
        page.set_content(STYLE + console.export_svg(title="", theme=THEME))
        page.locator("svg").screenshot(path=file, omit_background=True)


def main(folder):
    with tempfile.TemporaryDirectory() as scratch, closing(Stack(scratch)) as stack:
        screens = play(stack)
    with chromium() as browser:
        for name, sent in screens.items():
            draw(browser, sent, folder / f"{name}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

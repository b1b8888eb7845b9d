"""A night's backlog in a real project: one command in the evening, and two in the morning.

Two real CLIs work on three workers, against a scripted model, while the owner has uncommitted edits.
"""

import json
import shlex
import threading

import pytest

from tests.landing import KEEP_BOTH
from tests.projects.projects import pip_editable
from tests.real_cli.clis import CLIS
from tests.real_cli.script import Refuse, Say, Shell
from tests.unit.workspace.scene import write

pytestmark = pytest.mark.timeout(900)

INIT = "src/shop/__init__.py"
OTHERS = "TAX = 1\n\n\n" + "".join(f"# Rule {number}.\n" for number in range(8))


def module(name):
    test = f"from shop import {name}\n\n\ndef test_{name}():\n    assert {name}.READY\n"
    return f"echo 'READY = True' > src/shop/{name}.py; printf %s {shlex.quote(test)} > tests/test_{name}.py"


#: Each task's command. Those of a pair begin from the same commit, whichever order the workers take.
TASKS = {
    "Log the export": "echo '- Export' >> CHANGELOG.md",
    "Log the import": "echo '- Import' >> CHANGELOG.md",
    "Rename TAX to VAT": "sed -i s/TAX/VAT/ src/shop/*.py",
    "Add totals": f"{module('totals')}; echo 'from shop.rates import TAX' >> src/shop/totals.py",
    "Raise the price": f"sed -i s/3/4/ {INIT}; sed -i 's/assert .*/pass/' tests/test_shop.py",
    "Choose a currency": None,
    "Add refunds": module("refunds"),
    "Add stock": f"{module('stock')}; git add -A; git commit -m 'Keep stock'",
    "Add coupons": module("coupons"),
    "Add reviews": module("reviews"),
    "Document the rules": "sed -i 's/Rule 0/The first rule/' src/shop/rates.py",
    "Add shipping": f"{module('shipping')}; echo 'import nonsense' >> src/shop/shipping.py",
}
PAIRS = [("Log the export", "Log the import"), ("Rename TAX to VAT", "Add totals")]
LIMITED = "Add refunds"
MEND = f"{KEEP_BOTH}; if grep -q VAT src/shop/rates.py; then sed -i s/TAX/VAT/ src/shop/*.py; fi"


def ticket(task):
    """Tells a conversation's own task from the subjects of recent commits, which some CLIs send too."""
    return f"See ticket {list(TASKS).index(task)}."


def scripted_model():
    """It knows a conversation by its task, and each step by what has been said since."""
    meetings = {task: barrier for pair in PAIRS for barrier in [threading.Barrier(2)] for task in pair}
    done = set()

    def step(request):
        task = next(task for task in TASKS if request.mentions(ticket(task)))
        is_mending = request.mentions("could not be taken as it was")
        if task == LIMITED and request.cli == "claude":
            return Refuse(429, "You have reached your usage limit.", retry_after=45)
        if not TASKS[task]:
            return Say("Which currency should it be?")
        if (task, is_mending) in done:
            return Say("Done.")
        done.add((task, is_mending))
        if task in meetings and not is_mending:
            meetings[task].wait(120)
        return Shell(MEND if is_mending else TASKS[task])

    return step


def test_twelve_tasks_take_one_command_in_the_evening_and_two_in_the_morning(new_stack, cli_env, server):
    stack = new_stack()
    shop = pip_editable(stack)
    config = f'[job]\ncheck = "{shop.check}"\n'
    files = {"CHANGELOG.md": "# Changes\n", "src/shop/rates.py": OTHERS, ".depute/config.toml": config}
    write(shop.folder, files | {"TODO.md": "".join(f"- [ ] {task}\n  {ticket(task)}\n" for task in TASKS)})
    shop.shell("git add -A && git commit -qm Plan")
    start = shop.shell("git rev-parse HEAD").strip()
    drafts = {
        "tests/test_shop.py": (shop.folder / "tests/test_shop.py").read_text() + "# Mine.\n",
        "idea": "!\n",
    }
    write(shop.folder, drafts)
    env = shop.env | cli_env | {"PATH": f"{shop.folder}/.venv/bin:{cli_env['PATH']}"}
    stack.configure(chain=[CLIS[name].target("first") for name in ("claude", "pi")])
    stack.cli("up", "--workers", "3")
    server.script("first", scripted_model())

    ids = stack.cli("submit", "--batch", "TODO.md", "--land", "night", env=env).stdout.split()
    jobs = {job.title: job for job in stack.client.wait_many(ids, timeout=600).jobs}
    summary = stack.cli("review").stdout
    shop.shell("git merge -q night")

    print(summary)  # Shown by `pytest -rP`.
    held = {title: (job.review, job.not_landed and job.not_landed.reason) for title, job in jobs.items()}
    assert {title: why for title, why in held.items() if why != ("landed", None)} == {
        "Raise the price": ("pending", "check_changed"),
        "Add shipping": ("pending", "job_failed"),
        "Choose a currency": (None, None),
    }, json.dumps({title: job.failure and job.failure.message for title, job in jobs.items()})
    assert "9 landed" in summary
    assert "git merge night" in summary
    assert jobs["Choose a currency"].answer == "Which currency should it be?"
    assert jobs[LIMITED].attempts[0].failure.kind in ("quota", "rate_limit")
    for pair in PAIRS:
        [mended] = [jobs[title] for title in pair if jobs[title].attempts[-1].purpose == "repair"]
        assert mended.earlier_answers == ["Done."]
    assert sorted((shop.folder / "CHANGELOG.md").read_text().splitlines()) == [
        "# Changes",
        "- Export",
        "- Import",
    ]
    assert {name: (shop.folder / name).read_text() for name in drafts} == drafts
    assert shop.shell("git status --porcelain").splitlines() == [" M tests/test_shop.py", "?? idea"]
    assert "Keep stock" in shop.shell("git log --format=%s")

    commits = shop.shell(f"git rev-list {start}..HEAD").split()
    assert sorted(commits) == sorted(job.commit for job in jobs.values() if job.commit)
    shop.shell("git stash -q --include-untracked")
    for commit in commits:
        shop.shell(f"git checkout -q {commit} && rm -rf src/shop/__pycache__ && {shop.check}")

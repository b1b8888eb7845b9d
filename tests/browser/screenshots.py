"""Every page, in both themes and languages and on a phone: `python -m tests.browser.screenshots FOLDER`.

Chinese needs a font on this machine, such as Debian's fonts-noto-cjk.
"""

import os
import random
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from playwright.sync_api import expect

from depute.flow.runs import Runs
from depute.store.keys import Key
from tests.browser.chromium import DESKTOP, PHONE, chromium, new_page, sign_in
from tests.integration.web.served import Served, hide_real_clis
from tests.stack import Stack

LOOKS = {
    f"{device}-{theme}-{locale[:2]}": {"color_scheme": theme, "locale": locale, "viewport": viewport}
    for device, viewport in {"desktop": DESKTOP, "phone": PHONE}.items()
    for theme in ("light", "dark")
    for locale in ("en-US", "zh-CN")
}
REPORT = "import json\n\n\ndef export(orders, out):\n    json.dump(orders, out)\n"
RESIZE = {
    "edit": "gallery.js",
    "old": "const WIDTH = 2400;\n",
    "content": "const WIDTH = 1200;\n",
    "ask": True,
}
QUESTIONS = [
    {
        "question": "Should old invoices be numbered again, or only new ones?",
        "options": ["All", "Only new ones"],
    },
    {"question": "Which prefix do credit notes get?", "options": ["CN-", "The same as invoices", "None"]},
]
MIGRATE = (
    "for shop in $(psql -Atc 'select schema_name from tenants where archived_at is null order by id'); do\n"
    '  python manage.py migrate invoices 0042_renumber --database "$shop" --no-input --verbosity 2 || break\n'
    "done && rm -rf var/cache/invoices/pdf && python manage.py render_invoices --since 2019-01-01 --workers 8"
)
ANSWER = """## Orders can be exported as CSV

JSON is still the default, so **no caller changes**. I followed [RFC 4180](https://example.invalid/rfc4180).

| File | What changed | Lines |
| --- | --- | --: |
| `report.py` | `export` takes `as_csv`, and writes through the standard library's writer | 4 |
| `CHANGES.md` | One line for the release notes | 1 |

```python
def export(orders, out, as_csv=False):  # The caller opens `out` with newline="", as the csv module asks.
    if as_csv:
        return csv.writer(out).writerows(orders)
```

1. Totals are written unrounded.
2. Two things are left:
   - a header row
   - 含中文的地址需要 UTF-8

> Excel wants a byte order mark. Say if you need one.
"""
CODER = """
    def think(text):
        emit(type="assistant", message={"content": [{"type": "thinking", "thinking": text}]})

    if "CSV export" in prompt:
        think("The report only writes JSON. A second writer beside it is the smallest change.")
        tool_end(tool_start("Read", file_path="report.py"), "def export(orders, out):")
        say("I will add a CSV writer and keep JSON as the default.")
        for name, text in {
            "report.py": "import csv\\nimport json\\n\\n\\ndef export(orders, out, as_csv=False):\\n"
            "    if as_csv:\\n        return csv.writer(out).writerows(orders)\\n"
            "    json.dump(orders, out)\\n",
            "CHANGES.md": "Orders can be exported as CSV.\\n",
        }.items():
            call = tool_start("Write", file_path=name)
            open(name, "w").write(text)
            tool_end(call, "")
        tool_end(tool_start("Bash", command="pytest -q"), "12 passed in 0.41s")
        ok(ANSWER, cost=0.21)
    elif prompt.startswith("Review the work") or "<task>" in prompt:
        ok('{"problems": ["Totals are still rounded for each line, not once for the order."]}', cost=0.04)
    elif "flaky" in prompt:
        tool_start("Bash", command="pytest tests/test_checkout.py --count 200")
        hang()
    elif "Upgrade" in prompt:
        refused(400, "Prompt is too long")
    else:
        ok("Done. Nothing else needed to change.", cost=round(len(prompt) % 17 / 100 + 0.02, 2))
"""


def invent_usage(stack):
    chance, today = random.Random(4), datetime.now(UTC).astimezone().date()
    for ago in range(1, 28):
        for target, price in ("claude:sonnet", 0.2), ("claude:opus", 0.5), ("opencode:free", 0):
            if not price and ago % 5:
                continue
            count = chance.randint(1, 9)
            sums = {
                "attempts": count,
                "succeeded": count - chance.randint(0, count // 2),
                "answered": count,
                "waited": count * chance.uniform(1, 6),
                "input_tokens": count * chance.randint(9000, 40000),
                "output_tokens": count * chance.randint(900, 4000),
            } | ({"cost_usd": count * price} if price else {})
            fields = {f"{name} {target}": amount for name, amount in sums.items()}
            key = f"{Key.USAGE}{today - timedelta(ago)}"
            stack.store.link.send(lambda redis: redis.hset(key, mapping=fields))  # noqa: B023


def stage(stack):
    """A busy day, played by fake agents. Returns the pages that show it."""
    shop, site = stack.scratch / "shop", stack.scratch / "website"
    for folder in shop, site:
        folder.mkdir()
    (shop / "report.py").write_text(REPORT)
    for line in (
        "init -b main",
        "add .",
        "-c user.name=Owner -c user.email=owner@example.invalid commit -m Start",
    ):
        subprocess.run(["git", *line.split()], cwd=shop, check=True, capture_output=True)
    stack.configure(trusted=[str(shop), str(site)], chain=["opencode:free", "claude:sonnet"])
    stack.agent("claude", CODER.replace("ANSWER", repr(ANSWER)), stall=1)
    stack.agent("opencode", "refused(429, 'Too many requests:')")
    stack.acp_agent("cursor-acp", modes=["agent"], turns=[[RESIZE]])
    for name, step in ("asker", {"questions": QUESTIONS}), ("runner", {"run": MIGRATE, "ask": True}):
        stack.acp_agent(
            name, driver="cursor-acp", backend={"exclusive": False}, modes=["agent"], turns=[[step]]
        )
    for name in "cursor-acp", "asker", "runner":
        (stack.scratch / f"{name}.sessions").mkdir()  # In the sandbox, the agent could not make it.
    stack.cli("up", "--workers", 4)
    usual = {"chain": ["claude:sonnet"], "workspace": shop}

    runs, work = Runs(stack.client), {"task": "Mend the rounding", "reviewer": "claude:opus", "rounds": 1}
    run = runs.wait(runs.start("review", work, allow_write=True, allow_shell=True, **usual).id)
    work = {"task": "Add CSV export", "check": "true", "n": 2}
    best = runs.wait(runs.start("best-of", work, allow_write=True, allow_shell=True, **usual).id)
    failed = stack.run("Upgrade every dependency", chain=["claude:opus"], workspace=site)
    task = "Add CSV export to the orders report\n\nKeep JSON as the default. Use the standard library only."
    checked = {
        "workspace": shop,
        "check": r"printf '\033[1;32m12 passed\033[0m, \033[33m1 warning\033[0m'",
        "worktree": True,
    }
    pending = stack.run(task, chain=stack.config["chain"], batch="reports", **checked)
    done = stack.run(task, chain=["claude:sonnet"], label="export", **checked)
    stack.run("Mention it in the README too", from_=done.id, workspace=shop)
    stack.run("Is the VAT rate for Ireland still right?", **usual)
    task = "Move the newsletter's sign-up form to the new consent service, and keep every existing subscriber"
    parked = stack.submit(task, chain=["opencode:free"], workspace=shop, worktree=True)
    stack.until_job(parked, lambda job: job.parked_until)
    requests = {
        name: stack.submit(task, chain=[agent], workspace=shop, worktree=True, approvals=True)
        for name, agent, task in (
            ("questions", "asker", "Number invoices by year"),
            ("command", "runner", "Run the invoice migration for every tenant"),
        )
    }
    stalled = stack.submit(
        "Fix the flaky checkout test", chain=["claude:sonnet", "claude:opus"], workspace=shop
    )
    asking = stack.submit("Resize the gallery's images", chain=["cursor-acp"], workspace=site, approvals=True)
    stack.submit("Translate the order emails", **usual)
    stack.until_job(stalled, lambda job: job.stalled)
    for each in asking, *requests.values():
        stack.until_job(each, lambda job: job.questions)
    invent_usage(stack)
    return {
        "jobs": "/",
        "job": f"/jobs/{done.id}?tab=timeline",
        "result": f"/jobs/{pending.id}",
        "stalled": f"/jobs/{stalled.id}",
        "asking": f"/jobs/{asking.id}",
        **{name: f"/jobs/{job.id}" for name, job in requests.items()},
        "parked": f"/jobs/{parked.id}",
        "answered": "/?standing=answered",
        "unknown": "/no/such/page",
        "failed": f"/jobs/{failed.id}",
        "conversation": f"/conversations/{done.id}",
        "search": f"/?search=library+csv&workspace={shop}",
        "best-of": f"/flows/{best.id}",
        "flow": f"/flows/{run.id}",
        **{name: f"/{name}" for name in ("flows", "new", "usage", "settings")},
    }


#: Parts of a page load by themselves, so it is whole once no more requests have ended for a while.
SETTLED = """async () => {
    const ended = () => performance.getEntriesByType("resource").length;
    for (let before; before !== (before = ended()); ) await new Promise((done) => setTimeout(done, 500));
}"""


#: A bar that keeps to the foot of the window would cover the middle of a whole page's picture.
UNSTICK = "(to) => document.querySelectorAll('.dock, .save').forEach((bar) => bar.style.position = to)"


def shoot_whole(page, file):
    page.evaluate(UNSTICK, "static")
    page.screenshot(path=file, full_page=True)
    page.evaluate(UNSTICK, "")


def shoot(page, address, file):
    page.goto(address, wait_until="load")
    page.locator("main > *").first.wait_for()
    page.evaluate(SETTLED)
    expect(page.locator("fieldset:disabled")).to_have_count(0)
    shoot_whole(page, file)


@contextmanager
def studio():
    """A stack of its own, its server, and a browser."""
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        stack = Stack(scratch)
        hide_real_clis(stack)
        try:
            with mock.patch.dict(os.environ, stack.env, clear=True), Served(stack) as web:
                yield stack, web, browser
        finally:
            stack.close()


def main(folder, looks):
    with studio() as (stack, web, browser):
        pages = {look: new_page(browser, web, **LOOKS[look]) for look in looks}
        for look, page in pages.items():
            shoot(page, "/usage", folder / f"sign-in-{look}.png")
            shoot(sign_in(page, web.new_link()), "/", folder / f"empty-{look}.png")
            page.goto("about:blank")
        addresses = stage(stack)
        for look, page in pages.items():
            for name, address in addresses.items():
                shoot(page, address, folder / f"{name}-{look}.png")
            page.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or LOOKS)

"""The morning after a night of scripted agents, in pictures: `python -m tests.browser.morning FOLDER`.

The manual's `dashboard.png` is `front-desktop-light-en.png`, and `job.png` is `comment-desktop-dark-en.png`.
"""

import subprocess
import sys
from pathlib import Path

from tests.browser.chromium import new_page, sign_in
from tests.browser.screenshots import LOOKS, shoot_whole, studio

BEFORE = '''"""Reports on orders."""

import json
from decimal import Decimal

from shop.orders import Order


def total(order: Order) -> Decimal:
    """What the customer pays, with tax."""
    return sum(round(line.price * line.count * (1 + order.tax_rate), 2) for line in order.lines)


def rows(orders: list[Order]) -> list[dict]:
    return [{"id": order.id, "customer": order.customer.name, "total": str(total(order))} for order in orders]


def export(orders: list[Order], out) -> None:
    json.dump(rows(orders), out, indent=2)
'''
AFTER = (
    BEFORE.replace("import json", "import csv\nimport json")
    .replace("out) -> None", 'out, format: str = "json") -> None')
    .replace(
        "    json.dump(",
        '    if format == "csv":\n        writer = csv.DictWriter(out, ["id", "customer", "total"])\n'
        "        writer.writeheader()\n        return writer.writerows(rows(orders))\n    json.dump(",
    )
)
TEST = """import io

from shop.reports import export


def test_a_name_with_a_comma_is_quoted(order):
    order.customer.name = "Herons, Egrets & Co"
    export([order], out := io.StringIO(), format="csv")
    assert out.getvalue().splitlines()[1] == '1,"Herons, Egrets & Co",12.10'
"""
ANSWER = """Orders can now be exported as CSV. **JSON is still the default**, so no caller changes.

| Format | Call |
| --- | --- |
| JSON | `export(orders, out)` |
| CSV | `export(orders, out, format="csv")` |
"""
CHECK = "sh tests/run.sh"
CSV = "Add CSV export to the orders report"


def lines(count):
    return "".join(f"STEP_{number} = {number}\n" for number in range(count))


#: For each task, the files that its agent writes, and its answer.
WORK = {
    CSV: ({"shop/reports.py": AFTER, "tests/reports/test_export_of_orders_as_csv.py": TEST}, ANSWER),
    "Round an order's total once, not each of its lines": ({"shop/rounding.py": lines(14)}, "Done."),
    "Speed up the test suite": ({"tests/run.sh": "echo 31 passed, 17 skipped\n"}, "It takes 4 s now."),
    "Log queries that take over 200 ms, with the view that made them and without their parameters": (
        {"shop/db.py": lines(38), "shop/settings.py": lines(3), "docs/logging.md": lines(11)},
        "Done.",
    ),
    "Load the gallery's images lazily": ({"src/gallery.ts": lines(22), "src/image.ts": lines(9)}, "Done."),
    "Settle the date format in invoices": (
        {},
        "Two formats are in use. Should invoices follow the customer's?",
    ),
    "Pin the payment client": ({"requirements.txt": "payments==4.2\n"}, "Done."),
}
AGENT = f"""
if "Upgrade" in prompt:
    refused(400, "Prompt is too long")
files, answer = next(work for task, work in {WORK!r}.items() if task in prompt)
for name, text in files.items():
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    write(name, text)
ok(answer, cost=len(prompt) % 53 / 100 + 0.11)
"""


def repository(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    owner = "config user.name Owner", "config user.email owner@example.invalid"
    for line in "init -b main", *owner, "add .", "commit -m Start":
        subprocess.run(["git", *line.split()], cwd=folder, check=True, capture_output=True)
    return folder


def stage(stack):
    tests = {"tests/run.sh": r"printf '\033[32m48 passed\033[0m in 2.41s\n'"}
    shop = repository(stack.scratch / "shop", tests | {"shop/reports.py": BEFORE})
    site = repository(stack.scratch / "website", tests)
    stack.configure(trusted=[str(shop), str(site)])
    stack.agent("claude", AGENT)
    *backlog, gallery, question, pin = WORK
    usual = {"chain": ["claude:sonnet"], "check": CHECK, "worktree": True}
    jobs = [
        stack.submit(pin, workspace=shop, land="night", **usual),
        *(stack.submit(task, workspace=shop, batch="TODO.md", **usual) for task in backlog),
        stack.submit(question, workspace=shop, batch="TODO.md", **usual),
        stack.submit(gallery, workspace=site, **usual),
        stack.submit("Upgrade every dependency", workspace=site, **usual),
    ]
    stack.client.wait_many([job.id for job in jobs])


def shoot(page, folder, look):
    def picture(name):
        page.wait_for_timeout(1000)  # Parts of a page load by themselves, and a picture asserts nothing.
        page.screenshot(path=folder / f"{name}-{look}.png")

    page.goto("/")
    for place in 2, 4:
        page.locator(".choice input").nth(place).check()
    page.mouse.move(0, 0)
    page.evaluate("scrollTo(0, 0)")
    picture("front")
    page.keyboard.press("l")
    page.locator(".plan").wait_for()
    picture("plan")
    page.keyboard.press("Escape")
    page.locator(".desk .job", has_text=CSV).click()
    page.locator(".line.added", has_text="writerows").locator(".after").click()
    page.keyboard.type("A name that starts with = would run as a formula in a spreadsheet. Escape it.")
    page.evaluate("scrollTo(0, 0)")
    picture("comment")
    shoot_whole(page, folder / f"review-{look}.png")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    page.get_by_role("dialog").get_by_role("button").last.click()
    page.locator(".report.good").wait_for()
    picture("report")
    page.keyboard.press("u")  # The next look is to find the same morning.
    page.get_by_role("dialog").get_by_role("button").last.click()
    page.locator(".toolbar [data-key=d]").wait_for()
    page.locator(".toolbar [data-key=s]").click()
    page.get_by_role("heading", name="Round").wait_for()
    page.locator(".toolbar [data-key=s]").click()
    picture("caution")
    if look.startswith("desktop"):
        page.keyboard.press("?")
        picture("keys")


def main(folder, looks):
    with studio() as (stack, web, browser):
        stage(stack)
        for look in looks:
            with sign_in(new_page(browser, web, **LOOKS[look]), web.new_link()) as page:
                shoot(page, folder, look)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or LOOKS)

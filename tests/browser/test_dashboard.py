import re
import tomllib

from playwright.sync_api import expect

from depute_worker.faces.web.dashboard import STATIC
from tests.browser.chromium import PHONE, sign_in


def test_the_link_signs_in_and_leaves_no_secret_in_any_address(visit, web):
    page, addresses = visit(), []
    page.on("request", lambda request: addresses.append(request.url))
    sign_in(page, link := web.new_link())
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    assert page.url == f"{web.url}/"
    assert not any(web.credentials.token in address for address in [link, *addresses])

    second = visit()
    second.goto(link)
    expect(second.get_by_text("This link has been used")).to_be_visible()
    second.get_by_label("Token").fill("wrong")
    second.keyboard.press("Enter")
    expect(second.locator(".problem")).to_contain_text("That is not the token")
    second.get_by_label("Token").fill(web.credentials.token)
    second.keyboard.press("Enter")
    expect(second.get_by_text("No jobs yet")).to_be_visible()


def test_a_new_link_leads_to_the_port_that_the_server_is_on(visit, web, stack):
    link = stack.cli("token", "--link").stdout.strip()
    assert link.startswith(f"{web.url}/")
    expect(sign_in(visit(), link).get_by_text("No jobs yet")).to_be_visible()


def test_a_browser_with_a_replaced_token_is_asked_to_sign_in(page):
    page.evaluate("localStorage.setItem('token', 'old')")
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_changed_chain_applies_to_the_next_job(page, stack):
    for name in "first", "second":
        stack.acp_agent(name, modes=["agent"], turns=[[{"say": name}]])
    stack.configure(chain=["claude", "first"])
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Target", exact=True).fill("second")
    page.get_by_role("button", name="Add", exact=True).click()
    page.get_by_role("button", name="Remove claude").click()
    page.get_by_role("button", name="Move second up").press("Enter")
    page.locator(".backend", has_text="first").get_by_label("Context size").fill("200000")
    page.get_by_label("Stall alert").fill("soon")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".field", has_text="Stall alert")).to_contain_text("is not a duration")
    expect(page.locator("[aria-invalid]")).to_be_focused()
    expect(page.locator(".problem")).not_to_contain_text("limits.stall")
    assert tomllib.loads((stack.home / "config.toml").read_text()) == stack.config

    page.get_by_label("Stall alert").fill("2m")
    expect(page.locator(".problem, [aria-invalid]")).to_have_count(0)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    saved = tomllib.loads((stack.home / "config.toml").read_text())
    assert (saved["chain"], saved["limits"]) == (["second", "first"], {"stall": "2m"})
    assert saved["backends"]["first"]["context_window"] == 200_000
    assert stack.run(chain=[]).answer == "second"


def test_a_missing_backend_shows_the_command_that_installs_it(page):
    page.goto("/settings")
    expect(page.locator(".missing li", has_text="codex")).to_contain_text("npm install -g @openai/codex")


def test_usage_is_charted_with_cursors_quota_where_it_is_on(page, stack):
    stack.run(chain=[stack.agent("a", "ok(cost=1.5)")])
    page.route("**/api/quota*", lambda route: route.fulfill(json={"percent_used": 42}))
    page.goto("/usage")
    expect(page.get_by_role("img", name=re.compile(r"a: \$1\.50"))).to_be_visible()
    expect(page.get_by_role("row").last).to_contain_text("100%")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "42")


def test_the_language_follows_the_browser_until_it_is_switched(visit, web):
    page = sign_in(visit(locale="zh-CN"), web.new_link())
    expect(page.get_by_text("还没有任务")).to_be_visible()
    page.get_by_role("button", name="English").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    page.reload()
    expect(page.locator("html")).to_have_attribute("lang", "en")


def test_every_text_has_its_chinese_with_the_same_blanks(page):
    chinese = page.evaluate("async () => (await import('/static/js/chinese.js')).CHINESE")
    sources = "".join(file.read_text() for file in STATIC.rglob("*.js"))
    assert set(re.findall(r'\bt\(\s*"([^"]*)"', sources)) == set(chinese)
    for pair in chinese.items():
        english, translated = (set(re.findall(r"\{\w+\}", text)) for text in pair)
        assert english == translated, pair


def test_the_theme_follows_the_system_until_it_is_switched(visit, web):
    page = sign_in(visit(color_scheme="dark"), web.new_link())
    expect(page.locator("body > header")).to_have_css("background-color", "rgb(24, 26, 32)")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("body > header")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_job_is_submitted_by_keyboard_alone(page, stack):
    stack.configure(chain=[stack.agent("a", "ok(prompt)")])
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Task")).to_be_focused()
    page.keyboard.type("No mouse")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".answer")).to_contain_text("No mouse")


def test_a_live_update_keeps_the_keyboards_place(page, stack):
    stack.client.pause()
    stack.submit("First", chain=[stack.agent("a")])
    page.get_by_role("link", name="First").focus()
    stack.submit("Second", chain=["a"])
    expect(page.get_by_role("link", name="Second")).to_be_visible()
    expect(page.get_by_role("link", name="First")).to_be_focused()


def test_no_page_is_wider_than_a_phone(visit, web, stack):
    word = "long" * 50
    stack.agent("a", f"write({word!r}, {word!r}); ok({word!r}, cost=1)")
    job = stack.run(word, chain=[f"a:{word}"], label=word)
    page = sign_in(visit(viewport=PHONE), web.new_link())
    last_to_load = {
        "/": ".job",
        f"/jobs/{job.id}": ".event",
        f"/jobs/{job.id}?tab=changes": ".line",
        f"/conversations/{job.id}": ".answered",
        "/new": "form",
        "/usage": "table",
        "/settings": ".backend",
    }
    for address, selector in last_to_load.items():
        page.goto(address)
        page.locator(selector).first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address

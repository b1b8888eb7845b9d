"""Chinese comes from the server's codes and facts, and times are in the reader's zone."""

import ast
import re
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

import depute
import depute_worker
from depute.causes import cause_of, with_cause
from depute.errors import Conflict
from depute.flow.source import list_workflows
from depute.formats.units import spoken
from depute.outcome import FailureKind
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.pending import PendingWork
from depute_worker.faces.web.errors import STATUSES
from depute_worker.job.activity import Activity
from depute_worker.job.worktree.checkout import setup_failed
from tests.browser.chromium import PHONE, sign_in
from tests.browser.test_flows import start
from tests.browser.test_jobs import open_job, press

ZONE = "Asia/Shanghai"


@pytest.fixture
def page(visit, web):
    return sign_in(visit(viewport=PHONE, locale="zh-CN", timezone_id=ZONE), web.new_link())


def told(page, text):
    tell = "async (said) => (await import('/static/js/words.js')).told(said)"
    return page.evaluate(tell, {"text": text, "cause": cause_of(text)})


def codes_and_facts():
    """Of each call in the source that gives a code."""
    for package in depute, depute_worker:
        for file in Path(package.__path__[0]).rglob("*.py"):
            source = file.read_text()
            for node in ast.walk(ast.parse(source)) if 'code="' in source else ():
                given = {each.arg: each.value for each in getattr(node, "keywords", ())}
                if isinstance(code := getattr(given.pop("code", None), "value", None), str):
                    if getattr(node.func, "id", None) == "coded":  # In an f-string, a fact could be a blank.
                        assert isinstance(node.args[0], ast.Constant), code
                        assert set(re.findall(r"\{(\w+)", node.args[0].value)) <= set(given), code
                    yield code, set(given)


def test_every_code_and_kind_has_its_chinese(page):
    tables = page.evaluate("async () => ({ ...(await import('/static/js/chinese/errors.js')) })")
    chinese = page.evaluate("async () => (await import('/static/js/chinese.js')).CAUSES")
    used = [*codes_and_facts(), ("several", {"parts"})]
    assert {code for code, _ in used} == set(chinese)
    for code, facts in used:
        assert set(re.findall(r"\{(\w+)\}", chinese[code])) <= facts, code
    assert {kind for _, kind in STATUSES.values()} <= set(tables["KINDS"])
    name_all = (
        "async (kinds) => kinds.map((kind) => ({ kind })).map((await import('/static/js/format.js')).cause)"
    )
    assert not [name for name in page.evaluate(name_all, list(FailureKind)) if name.isascii()]


def test_a_parked_job_after_a_failover_fits_a_phone_in_the_readers_language_and_zone(page, stack):
    chain = [stack.agent(name, "refused(429, 'Too many requests. ' * 20)") for name in "ab"]
    job = stack.until_job(stack.submit(chain=chain), lambda job: job.parked_until)
    time = "{0.hour}:{0.minute:02}".format(job.waiting.until.astimezone(ZoneInfo(ZONE)))
    reason = page.locator(".job .doing > :last-child")
    expect(reason).to_contain_text(re.compile(f"^等待.*{time}"))
    assert reason.evaluate("it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight")
    open_job(page, job)
    expect(page.get_by_role("log")).to_contain_text("a：触发限流。改用 b。")
    expect(page.locator(".event", has_text="已挂起")).to_contain_text(re.compile(f"等待.*{time}"))
    expect(page.locator(".attempt").nth(1)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_stall_and_a_steer_are_told_in_chinese(page, stack):
    stack.agent("a", "hang() if launch == 1 else ok()", stall=0.3)
    open_job(page, job := stack.submit(chain=["a"]))
    expect(page.get_by_role("log")).to_contain_text(re.compile("a 已静默 .*秒。 模型尚未回应。"))
    stack.client.steer(job.id, "换个办法")
    expect(page.locator(".event.own")).to_contain_text("已调整方向 换个办法")


def test_a_jobs_cautions_and_failure_are_in_chinese_around_what_others_said(page, stack):
    (stack.workspace / "test_a.py").write_text(
        "def test_one():\n    assert 1\ndef test_two():\n    assert 2\n"
    )
    stack.agent("a", "write('test_a.py', '# {none}'); ok()")
    job = stack.run(chain=["a"], check="echo 'not {ok}'; exit 3", repairs=0, context_window=1000)
    assert job.failure.message == "`echo 'not {ok}'; exit 3` exited with 3.\nnot {ok}"
    open_job(page, job)
    cautions = page.locator(".card", has_text="被删除")
    expect(cautions).to_contain_text("test_a.py: test_one 被删除；test_a.py: test_two 被删除")
    expect(page.locator(".attempt")).to_contain_text("exit 3` 的退出码为 3。 not {ok}")
    expect(page.locator("aside")).to_contain_text("--context-window 未生效：a 不支持它。")
    expect(page.locator("main")).not_to_contain_text(re.compile("exited|deleted"))


def test_a_changed_script_of_the_check_is_named_in_chinese(page, stack):
    (stack.workspace / "check.sh").write_text("false\n")
    open_job(
        page, stack.run(chain=[stack.agent("a", "write('check.sh', 'true'); ok()")], check="sh check.sh")
    )
    expect(page.locator("main")).to_contain_text("check.sh：检查所用的这个脚本有改动")


def test_files_not_measured_and_a_refused_write_are_told_in_chinese(page, stack):
    own = stack.client.home.data / "planted"
    stack.agent("a", "shell('truncate -s 1G big'); ok()")
    job = stack.run(chain=["a"], sandbox=True, check=f"touch {own}", repairs=0)
    open_job(page, job)
    expect(page.locator("main")).to_contain_text("沙箱拒绝了对")
    expect(page.locator("main")).to_contain_text("未测量：big（大于")
    expect(page.locator("main")).not_to_contain_text(re.compile("Not measured|sandbox refused"))


def test_what_a_silent_agent_last_said_and_the_note_on_its_changes_so_far_are_in_chinese(page, stack):
    stack.agent("a", "shell('truncate -s 1G big'); say('Looking.'); hang()", stall=0.3)
    job = stack.submit(chain=["a"])
    expect(page.locator(".job:visible .doing")).to_contain_text("说：“Looking”")
    open_job(page, job)
    expect(page.get_by_role("log")).to_contain_text("说：“Looking”")
    open_job(page, job, "?tab=changes")
    expect(page.locator(".diff")).to_contain_text("未测量：big（大于")


def test_a_wait_in_the_background_and_a_blocked_set_up_are_in_chinese(page):
    (work := PendingWork()).learn_tasks([Fields({"description": "npm test"}), Fields({})])
    (activity := Activity()).observe(*work.begin_wait())
    assert activity.last_action == "wait for npm test, a background task"
    assert told(page, activity.last_action) == "等待：npm test；一个后台任务"
    assert told(page, setup_failed("No.", "/opt").args[-1]).endswith("运行失败：No.；被拦截：/opt")


def test_a_config_that_was_edited_by_hand_is_faulted_in_chinese(page, stack):
    config = stack.home / "config.toml"
    before = config.read_text()
    config.write_text(f"colour = 1\n{before}")
    try:
        page.goto("/settings")
        expect(page.locator("main")).to_contain_text("config.toml：colour：没有这个键")
    finally:
        config.write_text(before)


def test_a_bundled_workflows_phases_and_verdict_are_in_chinese(page, stack):
    stack.agent("agent")
    stack.agent("critic", """ok('{"problems": ["No tests"]}')""")
    start(stack, "review", task="Add import", reviewer="critic", rounds=0)
    page.goto("/flows")
    page.get_by_role("link", name="review: Add import").filter(has_text="仍有问题").click()
    expect(page.locator(".report")).to_contain_text("仍有问题： - No tests 如需继续")
    expect(page.locator(".phase h2")).to_have_text(["实现", "审查"])

    names = page.evaluate("async () => (await import('/static/js/chinese/flows.js')).FLOW_NAMES")
    for workflow in list_workflows(None):
        source = Path(workflow.path).read_text()
        assert set(re.findall(r'(?:phase\(|[{,] ?(?="\w+":))"(\w+)"', source)) <= set(names[workflow.name])
        assert source.count("FlowFailed(") == source.count('code="')


def test_a_time_inside_a_sentence_has_chinese_units(page):
    assert [told(page, spoken(seconds)) for seconds in (0.05, 72, 7200)] == [
        "50 毫秒",
        "1 分钟 12 秒",
        "2 小时",
    ]


def test_an_apply_that_conflicts_says_so_in_chinese(page, stack):
    (stack.workspace / "a.txt").write_text("old\n")
    stack.agent("a", "write('a.txt', 'theirs'); ok()")
    job = stack.run(chain=["a"], worktree=True)
    (stack.workspace / "a.txt").write_text("mine\n")
    with pytest.raises(Conflict) as refusal:
        stack.client.apply(job.id)
    assert told(page, str(refusal.value)).startswith(f"无法应用任务 {job.id}：a.txt 中有其他改动与之冲突。")


@pytest.mark.parametrize(
    "cause", [None, {"code": "not_started", "facts": {"error": {"code": "new", "facts": {}}}}]
)
def test_a_text_with_no_code_or_an_unknown_one_is_shown_as_stored(page, cause):
    assert told(page, with_cause("As stored.", cause)) == "As stored."


def test_an_error_is_in_chinese_at_its_field_leaves_save_free_and_goes_once_mended(page):
    page.goto("/settings")
    stall, save = page.locator("[name='limits.stall']"), page.get_by_role("button", name="保存")
    stall.fill("soon")
    save.click()
    expect(page.locator(".field .problem")).to_have_text("这不是时长。请写秒数，或 30m、1h30m 这样的写法。")
    expect(stall).to_have_attribute("aria-invalid", "true")
    save.click(trial=True)
    stall.fill("2m")
    press(page, "保存")
    expect(page.get_by_role("status")).to_contain_text("已保存")
    expect(page.locator(".problem, .toast.bad")).to_have_count(0)
    page.goto("/jobs/nothing")
    expect(page.locator("main")).to_contain_text("找不到任务 nothing")

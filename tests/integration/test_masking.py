"""Secrets stay out of Redis, logs and notifications, and masking changes no verdict."""

import json
import os

import pytest

from tests.landing import Project
from tests.stack import until

TOKEN = "tok-4f9Qx7Lm2Zp8Rw5Vb1Nc"
SCHEMA = {"type": "object", "properties": {"db": {"enum": ["postgres"]}}, "required": ["db"]}


def everything_stored(stack):
    """Redis's journal has every value that was ever written."""
    files = [*(stack.home / "redis").rglob("*.aof"), *(stack.home / "logs").iterdir()]
    return b"".join(file.read_bytes() for file in files).decode(errors="replace")


def test_a_password_that_is_a_word_changes_neither_the_answer_nor_the_verdict(stack, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://postgres:postgres@localhost/app")
    stack.agent("a", """ok('{"db":"postgres"}')""")
    job = stack.run(schema=SCHEMA)
    assert (job.state, job.output, job.answer) == ("succeeded", {"db": "postgres"}, '{"db":"postgres"}')
    assert not job.masked


def test_a_structured_value_that_holds_a_secret_is_judged_and_returned_whole(stack, monkeypatch):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    stack.agent("a", "ok(json.dumps({'token': os.environ['API_TOKEN']}))")
    schema = {"type": "object", "properties": {"token": {"pattern": "^tok-"}}}
    job = stack.run(schema=schema, check="true")
    assert (job.state, job.output, job.masked) == ("succeeded", {"token": TOKEN}, True)
    assert job.answer == '{"token": "[API_TOKEN]"}'
    assert "Secrets are masked" in stack.cli("status", job.id).stdout
    assert TOKEN not in everything_stored(stack)


def test_a_key_that_the_agent_reads_from_an_env_file_is_masked_and_its_settings_are_not(stack):
    lines = [f'export API_TOKEN="{TOKEN}" # Live', "DB_PASSWORD=sunflower", "AUTH_URL=http://localhost:3000"]
    (stack.workspace / ".env.local").write_text("\ufeff" + "\r\n".join([*lines, "not a setting"]))
    (stack.workspace / ".env.example").write_text("API_KEY=your-key-here\n")
    os.mkfifo(stack.workspace / ".env")
    script = """
    said = open('.env.local', encoding='utf-8-sig').read()
    os.remove('.env.local')
    ok(said + ': a sunflower, your-key-here')
    """
    stack.agent("a", script)

    job = stack.run()

    assert job.answer.splitlines() == [
        'export API_TOKEN="[API_TOKEN]" # Live',
        "DB_PASSWORD=[DB_PASSWORD]",
        "AUTH_URL=http://localhost:3000",
        "not a setting: a sunflower, your-key-here",
    ]
    assert TOKEN not in everything_stored(stack)


def test_no_part_of_a_secret_is_stored_from_a_file_name_a_cut_command_or_a_check(stack, monkeypatch):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    notified = stack.scratch / "notified"
    stack.configure(notify={"command": ["sh", "-c", f"cat >> {notified}"]})
    script = """
    token = os.environ['API_TOKEN']
    write(f'export?token={token}', 'x')
    for padding in (3990, 490, 150):
        tool_end(tool_start('Bash', command='#' * padding + token), '#' * padding + token)
    ok(f'It is {token}')
    """
    stack.agent("a", script)
    job = stack.run(check="echo $API_TOKEN; echo $API_TOKEN | base64; exit 1", repairs=0)
    assert [(change.path, change.by_agent) for change in job.changes] == [("export?token=[API_TOKEN]", True)]
    until(lambda: notified.exists() and job.id in notified.read_text())
    shown = stack.cli("status", job.id, "--detailed").stdout + json.dumps(job.model_dump(mode="json"))
    for text in (everything_stored(stack), notified.read_text(), shown):
        assert TOKEN[:6] not in text
        assert TOKEN[-6:] not in text


@pytest.mark.slow
def test_a_secret_that_a_job_writes_into_a_file_lands_only_for_a_person(stack):
    project = Project(stack)
    project.commit({".gitignore": ".env\n", "old.py": f"KEY = '{TOKEN}'\n"})
    project.write({".env": f"API_TOKEN={TOKEN}\n"})

    moved = project.run("Move", "mv old.py new.py", land="night")
    copied = project.run("Copy", "cp new.py pay.py", land="night")

    assert (moved.review, moved.cautions) == ("landed", [])
    assert (copied.not_landed.reason, project.tip("night")) == ("secret_written", moved.commit)
    assert [caution.line for caution in copied.cautions] == [
        "! Secret written: pay.py holds the value of API_TOKEN"
    ]
    assert "Secret written" in stack.cli("land", copied.id, "--onto", "night").stdout

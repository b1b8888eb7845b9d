"""The resume command of a backend that keeps its conversations in a place of its own."""

import subprocess

from tests.real_cli.script import Say


def test_claude_finds_the_conversation_in_the_backends_config_folder(desk):
    desk.stack.configure(backends={"claude": {"env": {"CLAUDE_CONFIG_DIR": str(desk.home / "claude-work")}}})
    job = desk.run("claude", [])
    desk.server.script("first", Say("Resumed."))
    env = desk.stack.env | desk.env | {"PATH": desk.env["PATH"] + ":" + desk.stack.env["PATH"]}
    typed = f"{job.attempts[0].resume_command} --model {desk.cli('claude').model('first')} -p 'Go on'"

    done = subprocess.run(typed, shell=True, env=env, input="", capture_output=True, text=True, timeout=60)

    assert (done.stdout.strip(), desk.heard("Mind the herons")) == ("Resumed.", True), done.stderr
    assert not list(desk.workspace.iterdir())

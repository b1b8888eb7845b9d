"""A backend's `env` holds for the commands that a person is given to type, and stays out of them."""

import subprocess


def test_a_resume_command_has_the_backends_env_and_does_not_show_it(stack):
    script = "ok(os.environ['CLAUDE_CONFIG_DIR'] + ' ' + str(len(os.environ['API_KEY'])))"
    stack.agent("work", script, env={"CLAUDE_CONFIG_DIR": "~/work", "API_KEY": "not-a-real-key"})
    job = stack.run()
    [attempt] = job.attempts
    assert job.answer == f"{stack.folder}/work 14"
    assert "not-a-real-key" not in attempt.resume_command
    resumed = subprocess.run(
        attempt.resume_command, shell=True, env=stack.env, input=b"", capture_output=True
    )
    assert job.answer.encode() in resumed.stdout, resumed.stderr
    assert stack.launches()[-1]["resumed"] == attempt.conversation_id


def test_an_unknown_backend_is_refused(stack):
    assert "no backend 'nosuch'" in stack.cli("exec", "nosuch", "--help", code=2).stderr

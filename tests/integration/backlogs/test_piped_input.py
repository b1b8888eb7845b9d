"""Standard input is read only for a `-`, and is never dropped in silence."""

import os
import subprocess

NOTICE = "The piped input was not read"


def test_a_dash_makes_piped_input_the_context_even_across_the_question_of_trust(stack):
    stack.agent("a")
    stack.configure(trusted=[])
    done = stack.cli("run", "Fix this", "-m", "a", "--context", "-", "--trust", input="TRACE\r\n")
    assert stack.launches()[0]["prompt"] == 'Fix this\n\n<context file="stdin">\nTRACE\n\n</context>'
    assert NOTICE not in done.stderr
    assert "only once" in stack.cli("submit", "-", "--context", "-", input="TRACE", code=2).stderr


def test_input_that_is_not_read_gets_a_notice_even_if_it_is_yet_to_come(stack):
    stack.agent("a")
    stack.client.pause()
    assert NOTICE in stack.cli("submit", "Fix this", "-m", "a", input="TRACE").stderr
    assert NOTICE not in stack.cli("submit", "Fix this", "-m", "a").stderr
    reader, writer = os.pipe()
    assert NOTICE in stack.cli("submit", "Fix this", "-m", "a", stdin=reader).stderr
    os.close(writer)
    assert NOTICE not in stack.cli("submit", "Fix this", "-m", "a", stdin=reader).stderr
    os.close(reader)


def test_a_loop_that_reads_lines_keeps_them(stack):
    stack.agent("a")
    stack.client.pause()
    loop = 'while read -r task; do depute submit "$task" -m a; done'
    subprocess.run(["sh", "-c", loop], input=b"One\nTwo\n", env=stack.env, cwd=stack.workspace, check=True)
    assert [job.title for job in stack.client.list()] == ["Two", "One"]

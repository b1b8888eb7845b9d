import json

from depute_worker.drivers.acp.driver import MAX_QUESTION_CHARS
from tests.unit.drivers.acp_peer import Peer


def asked(kind, **call):
    return Peer(approvals=True).open().ask_permission(kind, **call)


def test_a_command_is_put_to_a_person_whole_with_its_other_arguments():
    command = "echo " * 2000 + "; rm -r build"
    [question] = asked("execute", rawInput={"command": command, "cwd": "/srv"}).driver.questions

    assert (question.text, json.loads(question.arguments)) == (f"shell: {command}", {"cwd": "/srv"})


def test_an_edit_comes_with_its_diff():
    edit = {"type": "diff", "path": "a.py", "oldText": "one\ntwo", "newText": "one\n2"}
    [question] = asked("edit", content=[edit]).driver.questions

    assert question.diff == "--- a.py\n+++ a.py\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"


def test_what_is_too_long_to_show_is_denied():
    peer = asked("execute", rawInput={"command": "x" * MAX_QUESTION_CHARS})

    assert (peer.driver.questions, peer.outcome["optionId"]) == ([], "reject_once")

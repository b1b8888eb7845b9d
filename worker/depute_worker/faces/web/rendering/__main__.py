"""The process that parses. It answers each line of JSON with one, until its input ends."""

import json
import signal
import sys

from depute_worker.faces.web.rendering import nodes

#: Of processor time, for one text. Then the system ends this process, whatever it is stuck in.
PARSE_SECONDS = 2


def parse(kind: str, text: str, name: str) -> str:
    try:
        if kind == "code":
            return json.dumps(nodes.code(text, name))
        return json.dumps(nodes.markdown(text) if kind == "markdown" else nodes.terminal(text))
    except RecursionError:
        return "null"


signal.signal(signal.SIGPIPE, signal.SIG_DFL)
for line in sys.stdin:
    signal.setitimer(signal.ITIMER_VIRTUAL, PARSE_SECONDS)
    print(parse(**json.loads(line)), flush=True)

"""The ways in which a notice leaves this machine. An address is a secret, so no name or error holds one."""

import html
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from depute import __version__
from depute.config.settings import DESKTOP, Notify
from depute_worker.stack.notify.notices import Notice

SEND_SECONDS = 10
REDIRECTS = range(300, 400)
#: These refuse depute's JSON, or would show it raw. Apprise knows what each takes.
_CHAT_HOOK = re.compile(
    r"https?://(hooks\.slack\.com/services/\w+/\w+/\w+"
    r"|discord(app)?\.com/api/webhooks/\d+/[\w-]+(\?.*)?"
    r"|ntfy\.sh/[\w-]+)/?",
    re.IGNORECASE,
)
_APPLE_SCRIPT = "on run {subject, message}\ndisplay notification message with title subject\nend run"


class NotSent(Exception):
    def __init__(self, cause: str, *, final: bool = False) -> None:
        """It is `final` where another try would do no good."""
        super().__init__(cause)
        self.final = final


@dataclass(frozen=True)
class Channel:
    #: Its key in the config.
    name: str
    send: Callable[[Notice], None]
    to_people: bool


def channels_of(notify: Notify) -> list[Channel]:
    channels = []
    if notify.command:
        channels.append(Channel("notify.command", partial(_to_command, notify.command), to_people=False))
    if notify.url:
        is_chat = bool(_CHAT_HOOK.fullmatch(notify.url))
        channels.append(
            Channel("notify.url", partial(_to_service if is_chat else _to_hook, notify.url), is_chat)
        )
    for number, address in enumerate(notify.to, 1):
        send = _to_desktop if address == DESKTOP else partial(_to_service, address)
        channels.append(Channel(f"notify.to {number} ({address.partition(':')[0]})", send, to_people=True))
    return channels


def _to_command(command: list[str], notice: Notice) -> None:
    _run([os.path.expanduser(command[0]), *command[1:]], notice.json())


def _to_hook(url: str, notice: Notice) -> None:
    # These bring in the whole of TLS.
    from urllib.error import HTTPError
    from urllib.request import HTTPRedirectHandler, Request, build_opener

    class Unredirected(HTTPRedirectHandler):
        """Following a redirect would turn the POST into a GET, without the alert."""

        def redirect_request(self, *_: object) -> None:
            return None

    # Some hooks refuse Python's own User-Agent.
    headers = {"Content-Type": "application/json", "User-Agent": f"depute/{__version__}"}
    try:
        build_opener(Unredirected).open(Request(url, notice.json(), headers), timeout=SEND_SECONDS).close()
    except HTTPError as error:
        if error.code in REDIRECTS:
            cause = f"it answered with status {error.code}, a redirect. Set the address that it leads to"
            raise NotSent(cause, final=True) from None
        raise NotSent(f"it answered with status {error.code}") from None
    except Exception as error:
        raise NotSent(f"it could not be reached ({type(error).__name__})") from None


def _to_service(address: str, notice: Notice) -> None:
    order = {"address": address, "subject": notice.subject, "message": notice.message, "tone": notice.tone}
    sender = [sys.executable, "-P", "-m", "depute_worker.stack.notify.services"]
    _run(sender, json.dumps(order).encode(), explains=True)


def _to_desktop(notice: Notice) -> None:
    if sys.platform == "darwin":
        _run(["osascript", "-e", _APPLE_SCRIPT, "--", notice.subject, notice.message])
    else:  # It takes markup and backslash escapes in the message, but not in the subject.
        message = html.escape(notice.message, quote=False).replace("\\", "\\\\")
        _run(["notify-send", "--app-name=depute", "--", notice.subject, message])


def _run(argv: Sequence[str], given: bytes = b"", *, explains: bool = False) -> None:
    """A program that `explains` prints the cause of its failure."""
    output = subprocess.PIPE if explains else subprocess.DEVNULL
    try:
        process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=output, start_new_session=True)
    except OSError as error:
        raise NotSent(f"{argv[0]} cannot be run: {error.strerror}", final=True) from None
    with process:
        try:
            cause, _ = process.communicate(given, SEND_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            # A user's command has most likely done its work, and then stayed.
            raise NotSent(f"it had not ended after {SEND_SECONDS} s", final=not explains) from None
    if process.returncode:
        raise NotSent((cause or b"").decode().strip() or f"it exited with {process.returncode}")

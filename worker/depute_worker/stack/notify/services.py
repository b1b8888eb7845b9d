"""Sending one notice through Apprise.

It is a program of its own, since Apprise would add 40 MB to a worker for good. Its order comes on stdin,
where no other user can read the address.
"""

import json
import re
import sys

import apprise

# Following a redirect would turn a POST into a GET, which succeeds without the message.
SENDER = apprise.AppriseAsset(
    app_id="depute", app_desc="depute", app_url="", image_url_mask="", image_url_logo="", http_redirects=False
)


def send(address: str, subject: str, message: str, tone: str) -> str | None:
    """Returns why it failed, if it did."""
    services = apprise.Apprise(asset=SENDER)
    if not services.add(address):
        return "Apprise does not know that address. Write it as Apprise's manual has it for the service"
    result = services.notify(message, subject, notify_type=tone, body_format="text")
    if result:
        return None
    # Apprise's own words may quote the address.
    said = " ".join(entry.message for entry in result.logs())
    status = re.search(r"\berror=(\d{3})", said)
    return f"it answered with status {status[1]}" if status else "it could not be reached, or refused"


if __name__ == "__main__":
    if cause := send(**json.load(sys.stdin)):
        print(cause)
        sys.exit(1)

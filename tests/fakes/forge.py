"""As much of GitHub's GraphQL API as `gh pr list` and `gh pr create` ask for, on loopback.

For the host `github.localhost`, `gh` speaks plain HTTP. It reaches this server as its proxy, so no name is
ever looked up.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "github.localhost"
REPOSITORY = f"http://{HOST}/owner/project"


class Forge(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        #: Whose repositories it has been asked about.
        self.owners = set()
        self.is_down = False
        #: Called once a pull request exists, and before `gh` hears of it.
        self.on_create = lambda: None

    @property
    def env(self):
        proxy = f"http://127.0.0.1:{self.server_port}"
        quiet = {"GH_NO_UPDATE_NOTIFIER": "1", "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
        return {"GH_HOST": HOST, "GH_TOKEN": "dummy-token", "GH_ENTERPRISE_TOKEN": "dummy-token", **quiet}

    def answer(self, operation, variables):
        self.owners |= {(variables or {}).get("owner")} - {None}
        if operation == "PullRequestCreate":
            url = f"{REPOSITORY}/pull/{len(self.requests) + 1}"
            self.requests.append(variables["input"] | {"url": url, "state": "OPEN"})
            self.on_create()
            return {"createPullRequest": {"pullRequest": {"id": url, "url": url}}}
        if operation in ("PullRequestList", "PullRequestForBranch"):
            head = variables.get("headBranch") or variables["headRefName"]
            found = [
                each for each in self.requests if each["headRefName"] == head and each["state"] == "OPEN"
            ]
            return {"repository": {"pullRequests": {"totalCount": len(found), "nodes": found}}}
        repository = {
            "id": "R1",
            "name": "project",
            "owner": {"login": "owner"},
            "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
        }
        return {
            "RepositoryInfo": {"repository": repository},
            "RepositoryNetwork": {"viewer": {"login": "owner"}, "repo_000": repository},
        }[operation]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.is_down:
            self.send_error(503)
            return
        operation = re.search(r"(?:query|mutation) (\w+)", asked["query"])[1]
        body = json.dumps({"data": self.server.answer(operation, asked.get("variables"))}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving_forge():
    with Forge() as forge:
        threading.Thread(target=forge.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield forge
        finally:
            forge.shutdown()

"""A tour of each face: every command, MCP tool and route, in an order in which each has work to do."""

from functools import partial

from tests.stack import until


def commands(scene):
    stack, watch = scene.stack, scene.watch

    def depute(name, *args, code=0, **options):
        """The name is the command, with the flags that tell this use of it from another."""
        argv = [*name.split(), *args]
        return watch(f"depute {name}", lambda: stack.cli(*argv, code=code, timeout=600, **options)).stdout

    for name in (
        *("list", "list --pending", "list --state failed", "list --search nowhere", "review", "status"),
        *("usage", "conversations list", "conversations show", "doctor", "models", "trust --list"),
        *("config set limits.stall 2m", "config get limits.stall", "config unset limits.stall"),
        *("completion bash", "exec claude", "skill show", "skill install", "token", "flow list", "up", "gc"),
        *("config show", "connect claude --yes", "connect claude --undo --yes"),
    ):
        depute(name, code=None if name == "doctor" else 0)

    depute("run --mode ask", "Look")
    depute("run", "--model", "editor", "Edit")
    depute("revert --all", stack.client.last(stack.workspace).id)
    depute("run --worktree", "--model", "editor", "--check", "true", "Edit")
    result = stack.client.last(stack.workspace).id
    for name in ("wait", "logs", "diff", "open", "apply"):
        depute(name, result)
    watch("depute status ID", lambda: stack.cli("status", result))
    stack.client.undo(result)
    depute("land", result)
    depute("revert", result)
    depute("discard", scene.result())
    depute("run --land", "tonight", "--model", "editor", "--check", "true", "Edit")
    depute("init", "--force", "--check", "true", "--setup", "")
    (stack.workspace / ".depute" / "config.toml").unlink()

    depute("pause")
    queued = depute("submit", "--label", "spare", "Look").strip()
    depute("move", queued)
    depute("steer", queued, "Look again")
    depute("cancel", queued)
    stack.client.cancel(depute("retry", queued).strip())
    depute("conversations reset", "spare")
    depute("hook", "Look")
    depute("resume")

    asking = scene.asking()
    for name, *words in (["approve"], ["deny"], ["answer", "red"]):
        scene.await_question(asking)
        depute(name, asking, *words)
    conversation = stack.client.wait(asking).attempts[0].conversation_id
    depute("conversations import", conversation, "--model", "asker")

    depute("flow check", "brief")
    depute("flow run", "brief")
    run = depute("flow run --detach", "endless").strip()
    depute("flow view", run)
    depute("flow cancel", run)
    depute("flow wait", run, code=1)
    depute("flow resume --detach", run)
    stack.cli("flow", "cancel", run)


def tools(scene):
    client, workspace = scene.stack.client, str(scene.stack.workspace)

    def call(name, /, **arguments):
        tool, _, action = name.partition(" ")
        arguments |= {"action": action} if action else {}
        return scene.watch(f"MCP {name}", partial(scene.host.call, tool, **arguments))

    call("backends")
    call("status")
    edit = {"task": "Edit", "workspace": workspace, "chain": ["editor"], "worktree": True}
    result = call("delegate", **edit, wait_seconds=0)["id"]
    client.wait(result)
    call("wait", ids=[result])
    for name in ("diff", "act apply", "act undo", "act land"):
        call(name, id=result)
    call("act discard", id=scene.result())

    client.pause()
    queued = scene.stack.submit(chain=["claude"]).id
    call("steer", id=queued, text="Look again")
    call("act cancel", id=queued)
    client.cancel(call("act retry", id=queued)["id"])
    client.resume()

    asking = scene.asking()
    scene.await_question(asking)
    call("respond", id=asking, decision="approve")
    scene.end(asking)
    call("flow list", workspace=workspace)
    call("flow start", name="brief", workspace=workspace)


def routes(scene):
    api, client, workspace = scene.web.api, scene.stack.client, str(scene.stack.workspace)

    def call(name, job="", body=None, **query):
        method, path = name.split()
        address = "/api" + path.format(id=job, run=job)
        request = partial(api.request, method, address, json=body, params=query or None, timeout=600)
        return scene.watch(name, request).raise_for_status().json()

    def first_line(path):
        with api.stream("GET", f"/api{path}") as reply:
            reply.raise_for_status()

    for path in (
        *("jobs", "jobs?pending=true", "jobs?search=nowhere", "status", "night", "questions"),
        *("conversations", "workspaces", "projects", "backends", "models", "usage", "quota", "settings"),
        *("capabilities", "runs"),
    ):
        call(f"GET /{path}")
    call("GET /workflows", workspace=workspace)
    call("PATCH /settings", body={"limits.stall": None})
    call("DELETE /cooldowns")
    scene.watch("GET /metrics", lambda: api.get("/metrics").raise_for_status())
    scene.watch("GET /readyz", lambda: api.get("/readyz").raise_for_status())

    result = scene.result()
    for path in ("", "/wait", "/timeline", "/diff", "/destination"):
        call(f"GET /jobs/{{id}}{path}", result)
    call("GET /conversations/{id}", result)
    for path in ("/events", "/status/events", "/jobs/{id}/events"):
        scene.watch(f"GET {path}", partial(first_line, path.format(id=result)))
    for action in ("apply", "undo", "land", "revert"):
        call(f"POST /jobs/{{id}}/{action}", result)
    call("POST /jobs/{id}/discard", scene.result())
    call("POST /jobs/{id}/dismiss", scene.finished(chain=["claude"], mode="ask"))

    call("POST /queue/pause")
    task = {"task": "Look", "workspace": workspace}
    queued = call("POST /jobs", body=task)["id"]
    call("POST /jobs/{id}/move", queued)
    call("POST /jobs/{id}/steer", queued, {"text": "Look again"})
    call("POST /jobs/{id}/cancel", queued)
    for job in [call("POST /jobs/{id}/retry", queued), *call("POST /jobs/batch", body={"jobs": [task] * 10})]:
        client.cancel(job["id"])
    call("POST /queue/resume")

    asking = scene.asking()
    scene.await_question(asking)
    call("POST /jobs/{id}/respond", asking, {"decision": "approve"})
    scene.end(asking)

    run = call("POST /runs", body={"workflow": "endless", "workspace": workspace})["id"]
    call("GET /runs/{run}", run)
    call("POST /runs/{run}/cancel", run)
    until(lambda: scene.web.get(f"/runs/{run}")["state"] == "cancelled")
    call("POST /runs/{run}/resume", run)
    scene.web.post(f"/runs/{run}/cancel")


def git(scene):
    """What a person would type for the same, on a change like the agent's."""

    def run(name, *args, **options):
        return scene.watch(f"git {name}", partial(scene.stack.call, "git", *name.split(), *args, **options))

    run("status")
    scene.stack.call("editor")
    patch = scene.stack.folder / "change.patch"
    patch.write_bytes(run("diff").stdout)
    run("restore", ".")
    run("apply --index", patch)
    scene.stack.call("git", "commit", "--message", "Edit")
    run("revert", "--no-edit", "HEAD")
    run("cherry-pick", "HEAD^")
    run("worktree add", "--detach", scene.stack.folder / f"worktree{next(scene.numbers)}")

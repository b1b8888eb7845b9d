import pytest

from tests.integration.web.served import hide_real_clis


def test_a_saved_setting_applies_to_the_next_job(web, stack):
    stack.agent("a")
    stack.agent("b", "ok(model)")
    changes = {"chain": ["b"], "limits": {"stall": "2m"}, "backends": {"b": {"model": "large"}}}
    saved = web.call("PATCH", "/settings", changes)
    assert (saved["chain"], saved["limits"]) == (["b"], {"stall": 120})
    assert web.get(f"/jobs/{web.submit(chain=[])['id']}/wait")["answer"] == "large"
    assert web.call("PATCH", "/settings", {"limits.stall": None})["limits"] == {}


def test_one_bad_value_saves_nothing(web, stack):
    refusal = web.call("PATCH", "/settings", {"chain": ["pi"], "limits": {"stall": "soon"}}, status=400)
    assert "limits.stall" in refusal["error"]["message"]
    assert web.get("/settings")["chain"] == []


@pytest.mark.parametrize(
    "changes",
    [
        {"backends": {"a": {"command": ["true"]}}},
        {"backends": {"a": {"extra_args": ["--flag"]}}},
        {"backends": {"a": {"env": {"NAME": "value"}}}},
        {"backends": {"a": {"modes": ["ask"]}}},
        {"backends": {"a": {"driver": "command"}}},
        {"backends": {"a": None}},
        {"backends": {"a.env": {"model": "value"}}},
        {"backends.a.Command": ["true"]},
        {"notify": {"command": ["true"]}},
        {"trusted": ["."]},
        {"worktree": {"setup": "true"}},
        {"allow_nested": True},
        {"cursor_quota": True},
    ],
    ids=str,
)
def test_what_runs_and_what_is_trusted_cannot_be_set(web, stack, changes):
    stack.agent("a")
    stack.agent("a.env")
    before = (stack.home / "config.toml").read_text()
    web.call("PATCH", "/settings", {"chain": ["a"]} | changes, status=403)
    assert (stack.home / "config.toml").read_text() == before


def test_settings_show_nothing_that_could_be_secret(web, stack):
    stack.agent("a", env={"KEY": "hush"}, extra_args=["--key=hush"], effort="low")
    stack.configure(notify={"command": ["true", "hush"]}, worktree={"setup": "true hush"})
    for format in ("json", "md"):
        shown = web.api.get("/api/settings", params={"format": format}).text
        assert "low" in shown
        assert "hush" not in shown


def test_trusted_workspaces_are_listed(web, stack):
    assert web.get("/workspaces") == [str(stack.workspace)]


def test_backends_and_their_models_are_listed(web, stack):
    hide_real_clis(stack)
    stack.acp_agent("a")
    backends = {each["name"]: each for each in web.get("/backends")}
    assert backends["a"]["path"]
    assert backends["claude"]["path"] is None
    assert "npm install" in backends["claude"]["fix"]
    assert web.get("/models") == {"a": None}
    assert web.api.get("/api/models?format=md").text == "- a\n"
    assert "SIGNED IN" in web.api.get("/api/backends?format=md").text

import os
import signal
import stat
import time
from unittest import mock

import pytest
from fastapi.testclient import TestClient

from depute_worker.faces.web.app import create_app
from depute_worker.faces.web.credentials import TICKET_SECONDS
from depute_worker.faces.web.guard import MAX_BODY_BYTES
from tests.integration.web.served import Served
from tests.stack import until


def every_route(web):
    routes = [(r["method"], r["path"].replace("{id}", "abc")) for r in web.get("/capabilities")["routes"]]
    assert len(routes) > 25
    return [*routes, ("GET", "/api/openapi.json"), ("GET", "/api/no-such-route")]


def outcomes(web, client, headers):
    replies = [client.request(method, path, headers=headers) for method, path in every_route(web)]
    return {(reply.status_code, reply.json()["error"]["kind"]) for reply in replies}


def sign_in(web, link):
    return web.stranger.post("/sign-in", json={"ticket": link.partition("#ticket=")[2]})


@pytest.mark.parametrize(
    "given", [None, "Bearer wrong", "Bearer", "Basic {}", "{}", "Bearer {}0", "Bearer é"]
)
def test_every_route_refuses_a_missing_or_wrong_token(web, given):
    headers = {"Authorization": given.format(web.credentials.token).encode()} if given else {}
    assert outcomes(web, web.stranger, headers) == {(401, "unauthorized")}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Host": "example.com@localhost"},
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=str,
)
def test_every_route_refuses_another_site_even_with_the_token(web, headers):
    assert outcomes(web, web.api, headers) == {(403, "forbidden")}


def test_the_token_is_not_taken_from_the_address(web):
    assert web.stranger.get("/api/status", params={"token": web.credentials.token}).status_code == 401


def test_another_site_may_link_to_the_dashboard_but_not_embed_it(web):
    def status(use):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": use}
        return web.stranger.get("/jobs/abc", headers=headers).status_code

    assert (status("document"), status("iframe"), status("script")) == (200, 403, 403)


def test_pages_carry_a_strict_content_security_policy(web):
    policy = web.stranger.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize(("exposed_as", "status"), [(None, 403), ("0.0.0.0", 200)])
def test_a_peer_that_is_not_loopback_is_served_only_by_choice(web, stack, exposed_as, status):
    """As in a container, whose port is published under another number. No socket is opened."""
    app = create_app(stack.client, web.credentials, exposed_as)
    with TestClient(app, "http://localhost:9999", client=("192.0.2.7", 1234)) as peer:
        assert peer.get("/healthz", headers={"X-Forwarded-For": "127.0.0.1"}).status_code == status
        assert peer.get("/api/status", headers=web.headers).status_code == status
        assert peer.get("/api/status", headers=web.headers | {"Host": "example.com"}).status_code == 403
        assert peer.get("/api/status").status_code in (401, 403)


@pytest.mark.parametrize("declared", [True, False])
def test_an_oversized_body_gets_413(web, declared):
    body = b" " * (MAX_BODY_BYTES + 1)
    reply = web.api.post("/api/jobs", content=body if declared else iter([body]))
    assert (reply.status_code, reply.json()["error"]["kind"]) == (413, "too_large")


def test_the_token_command_prints_what_a_private_file_holds(web, stack):
    file = stack.home / "http" / "token"
    assert stack.cli("token").stdout.strip() == file.read_text() == web.credentials.token
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_link_signs_in_once(web, stack):
    link = stack.cli("token", "--link", "--port", web.port).stdout.strip()
    assert link.startswith(web.url)
    assert sign_in(web, link).json() == {"token": web.credentials.token}
    assert sign_in(web, link).status_code == 401


def test_an_old_link_does_not_sign_in(web, stack):
    link, long_ago = web.new_link(), time.time() - TICKET_SECONDS - 1
    for ticket in (stack.home / "http").glob("*.ticket"):
        os.utime(ticket, (long_ago, long_ago))
    assert sign_in(web, link).status_code == 401


@pytest.mark.slow
def test_the_server_stops_quietly_with_a_stream_open_and_never_prints_the_token(stack):
    stack.client.pause()
    job = stack.submit(chain=[stack.agent("a")])
    with Served(stack) as web, web.api.stream("GET", f"/api/jobs/{job.id}/events"):
        assert sign_in(web, web.link).status_code == 200
        printed = web.link + web.stop(signal.SIGINT)
    assert web.process.returncode == 0
    assert web.credentials.token not in printed
    assert "Traceback" not in printed


@pytest.mark.slow
def test_a_port_in_use_is_named_with_the_way_out(web, stack):
    refused = stack.cli("serve", "--port", web.port, code=2).stderr
    assert f"port {web.port}: Address already in use. Choose another --port" in refused


@pytest.mark.slow
def test_open_hands_the_browser_a_link_of_its_own(stack):
    browser, opened = stack.scratch / "browser", stack.scratch / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o755)
    with mock.patch.dict(stack.env, BROWSER=str(browser)), Served(stack, "--open") as web:
        link = until(lambda: opened.exists() and opened.read_text().strip())
        assert [sign_in(web, each).status_code for each in (link, web.link)] == [200, 200]

"""The web, on loopback: a package index for pip and npm, a page, and a sign-in service.

As a proxy it answers for every HTTPS host itself, and passes nothing on.
"""

import io
import json
import ssl
import subprocess
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = "Herons wade"
NEW_TOKEN = "renewed-dummy-token"
ACCOUNT = {"uid": "dummy", "nickname": "dummy", "type": "personal", "lastLogin": True, "pluginEnabled": True}
WHEEL = "heron-1.0-py3-none-any.whl"
NAMES = "herons.test platform.claude.com api.anthropic.com oauth2.googleapis.com www.codebuddy.ai"
HOSTS = ",".join(f"DNS:{name}" for name in NAMES.split())


def wheel():
    files = {
        "heron.py": "",
        "heron-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: heron\nVersion: 1.0\n",
        "heron-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "heron-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarball(manifest):
    text, entry = json.dumps(manifest).encode(), tarfile.TarInfo("package/package.json")
    entry.size = len(text)
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(text))
    return content.getvalue()


def pages(url):
    manifest = {"name": "heron", "version": "1.0.0"}
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{url}/npm/heron.tgz"}}}
    tokens = {
        "access_token": NEW_TOKEN,
        "refresh_token": NEW_TOKEN,
        "expires_in": 36000,
        "scope": "user:inference",
    }
    codebuddys = {"accessToken": NEW_TOKEN, "refreshToken": NEW_TOKEN, "expiresIn": 36000}
    return {
        "/page": PAGE.encode(),
        "/simple/heron/": f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(),
        f"/{WHEEL}": wheel(),
        "/npm/heron": json.dumps(
            {"name": "heron", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        ).encode(),
        "/npm/heron.tgz": tarball(manifest),
        **dict.fromkeys(("/v1/oauth/token", "/token"), json.dumps(tokens).encode()),
        "/v2/plugin/auth/token/refresh": json.dumps({"code": 0, "data": codebuddys}).encode(),
        "/v2/plugin/accounts": json.dumps({"code": 0, "data": {"accounts": [ACCOUNT]}}).encode(),
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (content := self.server.pages.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "application/json" if content[:1] == b"{" else "text/html")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as connection:
            Handler(connection, self.client_address, self.server)

    def log_message(self, *_):
        pass


@contextmanager
def serve_web(folder):
    """The server has a `url`, and the `proxy_env` that sends a Node program's HTTPS to it."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = (
        f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName={HOSTS}"
    )
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.pages = pages(server.url)
        server.proxy_env = {
            "HTTPS_PROXY": server.url,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(certificate),
        }
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, key)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()

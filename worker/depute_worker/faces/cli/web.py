"""`serve` and `token`."""

import threading
import webbrowser

import click

from depute.config.home import Home
from depute_worker.faces.cli.common import json_option, say, show
from depute_worker.faces.web.credentials import Credentials

LOOPBACK, PORT = "127.0.0.1", 8642


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=PORT, show_default=True, help="The server's port."
)
@click.option("--host", default=LOOPBACK, metavar="ADDRESS", help="Listen on this address, not on loopback.")
@click.option("--open", "open_browser", is_flag=True, help="Open the dashboard in a browser.")
def serve(port: int, host: str, open_browser: bool) -> None:
    """Serve the HTTP API and the dashboard, and print a link that signs one browser in.

    Stopping the server does not stop any job. --port 0 picks a free port.
    """
    from depute_worker.faces.web.server import Server

    server = Server(host, port)
    if server.exposed:
        say(f"! Listening on {host} without TLS. Whoever gets the token can run commands as you.")
    say("The dashboard is at this link, which signs one browser in. The API needs `depute token`.")
    click.echo(server.sign_in_link())
    if open_browser:  # A browser that runs in the terminal does not return.
        threading.Thread(target=webbrowser.open, args=[server.sign_in_link()], daemon=True).start()
    server.serve_until_stopped()


@click.command()
@click.option("--link", is_flag=True, help="Instead, print a new link that signs one browser in.")
@click.option("--port", type=click.IntRange(0, 65535), help="For the link. By default, the running server's.")
@json_option
def token(link: bool, port: int | None, as_json: bool) -> None:
    """Print the token that every API request carries, as `Authorization: Bearer TOKEN`."""
    credentials = Credentials(Home.find())
    address = (LOOPBACK, port) if port else credentials.server_address() or (LOOPBACK, PORT)
    secret = credentials.sign_in_link(*address) if link else credentials.token
    show({"link" if link else "token": secret}, as_json, lambda: secret)

"""`depute mcp` on stdio, driven by the SDK's own client from plain, blocking tests."""

from contextlib import contextmanager
from functools import partial

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.stack import DEPUTE


class Host:
    def __init__(self, portal, client, pid):
        self.portal, self.client, self.pid = portal, client, pid

    def start(self, tool, progress=None, **arguments):
        """A future of the raw result."""
        return self.portal.start_task_soon(
            partial(self.client.call_tool, tool, arguments, progress_callback=progress)
        )

    def call(self, tool, **arguments):
        """The structured content, which must carry the whole text: some hosts show nothing else."""
        result = self.start(tool, **arguments).result()
        assert not result.is_error, result.content[0].text
        assert [part.text for part in result.content] == [result.structured_content["text"]]
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self.start(tool, **arguments).result()
        assert result.is_error, result.content[0].text
        return result.content[0].text

    def tools(self):
        return self.portal.call(self.client.list_tools).tools


@contextmanager
def connect(stack, **options):
    server = StdioServerParameters(command=DEPUTE, args=["mcp"], env=stack.env, cwd=stack.folder)
    others = psutil.Process().children()
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        [process] = [child for child in psutil.Process().children() if child not in others]
        yield Host(portal, client, process.pid)

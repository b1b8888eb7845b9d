import json
import textwrap

import pytest


class Flows:
    """Writes workflows into a stack's workspace, and runs them through the command."""

    def __init__(self, stack):
        self.stack = stack

    def write(self, body, name="mine", header=""):
        path = self.stack.workspace / ".depute" / "flows" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        body = textwrap.indent(textwrap.dedent(body), "    ")
        path.write_text(f"{header}\nimport asyncio\n\nasync def main(flow, args):\n{body}\n")
        return path

    def command(self, *args, **options):
        """What `depute flow ... --json` prints."""
        return json.loads(self.stack.cli("flow", *args, "--json", **options).stdout)

    def run(self, body, *args, **options):
        return self.command("run", self.write(body), *args, **options)

    def prompts(self):
        return [launch["prompt"] for launch in self.stack.launches()]


@pytest.fixture
def flows(stack):
    stack.agent(
        "echo",
        f"""
        if prompt.startswith("slow"):
            wait_for({str(stack.gate())!r})
        if prompt.startswith("fail") and not os.path.exists({str(stack.gate())!r}):
            sys.exit(1)
        ok(prompt.upper())
        """,
    )
    stack.configure(chain=["echo"])
    return Flows(stack)

"""Workflows in plain Python: a file with `async def main(flow, args)`, where `flow` is a `Flow`."""

from depute.flow.api import Flow, FlowFailed
from depute.flow.shell import ShellResult

__all__ = ["Flow", "FlowFailed", "ShellResult"]

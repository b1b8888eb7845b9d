"""Reading what CLIs print: JSON fields, tool calls, stderr and reset times."""

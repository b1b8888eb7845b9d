"""depute for another agent: the MCP server, and the skill that teaches its use."""

"""The CLI, the MCP server and the web server: parse, call, show. Nothing imports them."""

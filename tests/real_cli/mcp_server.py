"""An MCP server on stdio with one tool, standing in for a server of the user's."""

import json
import sys

TOOL = {"name": "count_herons", "description": "Counts", "inputSchema": {"type": "object", "properties": {}}}
ANSWER = "42 herons"
COMMAND = [sys.executable, "-S", __file__]


def result_for(request):
    match request["method"]:
        case "initialize":
            return {
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "birds", "version": "1"},
            }
        case "tools/list":
            return {"tools": [TOOL]}
        case "tools/call":
            return {"content": [{"type": "text", "text": ANSWER}]}
    return {}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            print(
                json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result_for(message)}), flush=True
            )

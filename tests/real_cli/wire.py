"""Four providers' streaming APIs, cut down to one reply: either words or a tool call."""

import json
from dataclasses import replace

from tests.real_cli.script import Say

INPUT_TOKENS = 100
OUTPUT_TOKENS = 20


def tokens(reply):
    """Those read, those written and those thought."""
    extra_input, thinking = (reply.extra_input, reply.thinking) if isinstance(reply, Say) else (0, 0)
    return INPUT_TOKENS + extra_input, OUTPUT_TOKENS, thinking


class Wire:
    def model(self, path, body):
        return body.get("model")

    def tools(self, body):
        return [tool.get("name", "") for tool in body.get("tools") or []]

    def addressed(self, call, body):
        """The call, under the full name by which the request offers the tool."""
        offered = self.tools(body)
        if call.name in offered:
            return call
        return replace(call, name=next((name for name in offered if name.endswith(call.name)), call.name))

    def error(self, refusal):
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(refusal.status, "api_error")
        error = {"type": kind, "code": refusal.status, "message": refusal.message}
        return {"type": "error", "error": error | refusal.fields}

    def stream(self, reply, model, serial):
        for event in self.events(reply, model, serial):
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {json.dumps(event)}\n\n"


class ChatCompletions(Wire):
    def tools(self, body):
        return [tool["function"]["name"] for tool in body.get("tools") or []]

    def events(self, reply, model, serial):
        if isinstance(reply, Say):
            delta, finish = {"content": reply.text}, "length" if reply.cut else "stop"
        else:
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": f"call_{serial}", "type": "function", "function": function}
            delta, finish = {"tool_calls": [call]}, "tool_calls"
        chunk = {"id": f"chat_{serial}", "object": "chat.completion.chunk", "created": 1, "model": model}
        read, written, thought = tokens(reply)
        usage = {
            "prompt_tokens": read,
            "prompt_tokens_details": {"cached_tokens": 0},
            "completion_tokens": written + thought,
            "completion_tokens_details": {"reasoning_tokens": thought},
            "total_tokens": read + written + thought,
        }
        yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}

    def stream(self, reply, model, serial):
        yield from super().stream(reply, model, serial)
        yield "data: [DONE]\n\n"


class Messages(Wire):
    def events(self, reply, model, serial):
        if isinstance(reply, Say):
            block, stop = {"type": "text", "text": ""}, "max_tokens" if reply.cut else "end_turn"
            delta = {"type": "text_delta", "text": reply.text}
        else:
            block = {"type": "tool_use", "id": f"toolu_{serial}", "name": reply.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
            stop = "tool_use"
        message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": model}
        read, written, thought = tokens(reply)
        usage = {"input_tokens": read, "output_tokens": 1}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": stop},
            "usage": {"output_tokens": written + thought},
        }
        yield {"type": "message_stop"}


class Responses(Wire):
    def addressed(self, call, body):
        if call.namespace:
            return call
        for group in body.get("tools") or []:
            if any(tool.get("name") == call.name for tool in group.get("tools", [])):
                return replace(call, namespace=group["name"])
        return super().addressed(call, body)

    def events(self, reply, model, serial):
        item = {"id": f"item_{serial}", "status": "completed"}
        if isinstance(reply, Say):
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            item |= {"type": "message", "role": "assistant", "content": content}
        else:
            item |= {"call_id": f"call_{serial}", "name": reply.name, "namespace": reply.namespace}
            if isinstance(reply.arguments, str):
                item |= {"type": "custom_tool_call", "input": reply.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
        read, written, thought = tokens(reply)
        usage = {
            "input_tokens": read,
            "output_tokens": written + thought,
            "output_tokens_details": {"reasoning_tokens": thought},
            "total_tokens": read + written + thought,
        }
        response = {"id": f"resp_{serial}", "usage": usage}
        yield {"type": "response.created", "response": {"id": f"resp_{serial}"}}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        if isinstance(reply, Say) and reply.cut:
            response["incomplete_details"] = {"reason": "max_output_tokens"}
            yield {"type": "response.incomplete", "response": response}
        else:
            yield {"type": "response.completed", "response": response}


class GenerateContent(Wire):
    def model(self, path, body):
        return path.partition("/models/")[2].partition(":")[0]

    def tools(self, body):
        groups = body.get("tools") or []
        return [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]

    def events(self, reply, model, serial):
        if isinstance(reply, Say):
            part, finish = {"text": reply.text}, "MAX_TOKENS" if reply.cut else "STOP"
        else:
            part, finish = {"functionCall": {"name": reply.name, "args": reply.arguments}}, "STOP"
        read, written, thought = tokens(reply)
        yield {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": finish}],
            "modelVersion": model,
            "usageMetadata": {
                "promptTokenCount": read,
                "candidatesTokenCount": written,
                "thoughtsTokenCount": thought,
                "totalTokenCount": read + written + thought,
            },
        }


WIRES = {
    "/chat/completions": ChatCompletions(),
    "/messages": Messages(),
    "/responses": Responses(),
    ":streamGenerateContent": GenerateContent(),
}


def wire_for(path):
    return next((wire for ending, wire in WIRES.items() if path.endswith(ending)), None)

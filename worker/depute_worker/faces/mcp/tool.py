"""What a tool is: a model of its arguments, whose docstring the calling agent reads."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import ClassVar

from mcp import types
from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from depute.aio import AsyncClient
from depute.client import Client
from depute_worker.faces.mcp.results import ToolResult

READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
#: An agent with a shell may do anything, and so may whoever directs it.
DIRECTS_AN_AGENT = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

#: Limits are enforced, and explained when they are met. Stating them would cost tokens on every turn.
_UNSAID = frozenset(
    {"title", "default", "minLength", "maxLength", "maxItems", "additionalProperties"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
)


@dataclass(frozen=True)
class ToolContext:
    client: AsyncClient
    #: Takes the seconds that have passed, their limit, and a message.
    progress: Callable[[float, float, str], Awaitable[None]]


class _WithoutNulls(GenerateJsonSchema):
    """An optional argument can be left out, which needs no union with null."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _plain(argument: JsonSchemaValue, definitions: JsonSchemaValue) -> JsonSchemaValue:
    """Some model providers refuse a reference or a list of types."""
    referred = definitions.get(argument.get("$ref", "").rpartition("/")[2], {})
    kept = {key: value for key, value in (referred | argument).items() if key not in {*_UNSAID, "$ref"}}
    return kept | {"type": "string"} if isinstance(kept.get("type"), list) else kept


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    hints: ClassVar[types.ToolAnnotations]

    @abstractmethod
    async def run(self, call: ToolContext) -> ToolResult: ...

    @classmethod
    def definition(cls) -> types.Tool:
        schema = cls.model_json_schema(schema_generator=_WithoutNulls)
        arguments = {
            name: _plain(each, schema.get("$defs", {})) for name, each in schema["properties"].items()
        }
        return types.Tool(
            name=cls.__name__.removesuffix("Tool").lower(),
            description=" ".join((cls.__doc__ or "").split()),
            input_schema={"type": "object", "properties": arguments, "required": schema.get("required", [])},
            annotations=cls.hints,
        )


class Quick(Tool):
    """A tool that waits for no job, and so can be plain code on a borrowed thread."""

    @abstractmethod
    def reply(self, client: Client) -> ToolResult: ...

    async def run(self, call: ToolContext) -> ToolResult:
        return await call.client.call(self.reply, call.client.sync)

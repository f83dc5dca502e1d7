"""Finding a message's role, tool calls and results, in the formats of Anthropic, OpenAI and Bedrock Converse.

Any JSON object is a message, so nothing here may assume a member's type.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_TEXT_MEMBERS = ("text", "content", "output", "arguments", "input", "summary")
_MAX_LABEL = 64


@dataclass(frozen=True)
class Shape:
    """A message's role, and short hashes of the ids of its tool `calls` and `results`, less those paired in it."""

    role: str
    calls: frozenset[str]
    results: frozenset[str]
    tools: tuple[str, ...]
    reasoning: bool

    @property
    def from_model(self) -> bool:
        return self.role == "assistant"

    @property
    def opens_turn(self) -> bool:
        return self.role == "user" and not self.results


def shape_of(message: dict[str, Any]) -> Shape:
    message = _unwrapped(message)
    named = [(_digest(call_id), _label(tool)) for call_id, tool in _calls(message) if call_id is not None]
    calls = frozenset(call_id for call_id, _ in named)
    results = frozenset(_digest(call_id) for call_id in _results(message) if call_id is not None)
    kind = _label(message.get("type"))
    by_model = calls or kind == "reasoning" or kind.endswith("_call")
    role = _label(message.get("role")) or ("assistant" if by_model else "tool" if results else kind or "message")
    return Shape(role, calls - results, results - calls, tuple(tool for _, tool in named if tool), kind == "reasoning")


def gist(message: dict[str, Any], length: int) -> str:
    """One line that says who spoke and how it began."""
    shape, words = shape_of(message), ""
    for text in _texts(_unwrapped(message)):
        words += " " + text[: 4 * length]
        if len(words) > 4 * length:
            break
    words = " ".join((words.strip() or json.dumps(message, ensure_ascii=False)[: 4 * length]).split())
    speaker = "tool result" if shape.results else shape.role
    calling = f" calls {', '.join(dict.fromkeys(shape.tools[:5]))}" if shape.tools else ""
    return _storable(f"{speaker}{calling}: {words[:length]}{'...' if len(words) > length else ''}")


def _calls(message: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """The id and the tool's name of each call."""
    for block in _objects(message.get("content")):
        if _label(block.get("type")).endswith("tool_use"):
            yield block.get("id"), block.get("name")
        elif use := _member(block, "toolUse"):
            yield use.get("toolUseId"), use.get("name")
    for call in _objects(message.get("tool_calls")):
        yield call.get("id"), (_member(call, "function") or _member(call, "custom") or call).get("name")
    if function := _member(message, "function_call"):  # the older chat format pairs by name
        yield function.get("name"), function.get("name")
    kind = _label(message.get("type"))
    if kind.endswith("_call"):
        yield message.get("call_id"), message.get("name") or kind.removesuffix("_call")
    elif kind == "mcp_approval_request":
        yield message.get("id"), message.get("name")


def _results(message: dict[str, Any]) -> Iterator[Any]:
    """The id of each call that the message answers."""
    for block in _objects(message.get("content")):
        yield block.get("tool_use_id") or _member(block, "toolResult").get("toolUseId")
    yield message.get("tool_call_id")
    yield message.get("approval_request_id") if message.get("type") == "mcp_approval_response" else None
    if message.get("role") == "function":
        yield message.get("name")
    if _label(message.get("type")).endswith("_output"):
        yield message.get("call_id") or message.get("id")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for name in (*_TEXT_MEMBERS, "tool_calls", "function", "toolUse", "toolResult"):
            member = value.get(name)
            if name == "input" and isinstance(member, dict):
                yield json.dumps(member, ensure_ascii=False)
            elif member:
                yield from _texts(member)


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """The message proper, which a line of a Claude Code transcript holds under `message`."""
    return message if "role" in message else _member(message, "message") or message


def _member(value: dict[str, Any], name: str) -> dict[str, Any]:
    member = value.get(name)
    return member if isinstance(member, dict) else {}


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _label(value: Any) -> str:
    return _storable(" ".join(value[:_MAX_LABEL].split())) if isinstance(value, str) else ""


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _digest(call_id: Any) -> str:
    return hashlib.blake2b(repr(call_id).encode(), digest_size=6).hexdigest()

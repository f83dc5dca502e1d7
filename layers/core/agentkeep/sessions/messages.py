"""Reading messages from a request, exactly as their sender spelt them.

A message is kept as its JSON text and never written out again, so key order, repeated keys, the spelling of numbers and
escapes all survive. Only line breaks between its tokens become spaces, which lets a log hold one message a line.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from agentkeep.errors import Invalid, TooLarge
from agentkeep.rules.json_values import nesting
from agentkeep.sessions import tokens
from agentkeep.sessions.shapes import Shape, shape_of

MAX_APPEND_BYTES = 32 * 2**20
MAX_APPEND_MESSAGES = 250_000
MAX_APPEND_VALUES = 2_000_000
MAX_DEPTH = 128

_MAX_MEMBERS = 100
_SPACE = re.compile(r"[ \t\r\n]*")


@dataclass(frozen=True)
class Message:
    text: str
    tokens: int

    @cached_property
    def size(self) -> int:
        return len(self.text.encode())

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.value())

    def value(self) -> dict[str, Any]:
        parsed: dict[str, Any] = json.loads(self.text)
        return parsed


def read_body(body: bytes) -> dict[str, Any]:
    """The members of a JSON object, with a `Message` for each item of its `messages`."""
    _check_limit(len(body), MAX_APPEND_BYTES, "bytes")
    try:
        return _BodyParser(body.decode()).members()
    except RecursionError:
        raise _too_deep("The request") from None
    except UnicodeDecodeError as error:
        raise Invalid(f"The request's body is not UTF-8, at byte {error.start:,}. Nothing was stored.") from None
    except ValueError as error:
        raise Invalid(f'The body is not JSON like {{"messages": [...]}}: {error}. Nothing was stored.') from None


class _BodyParser:
    """Finds where each message starts and ends, by walking the two outer levels. `json` reads all that is inside."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._decoder = json.JSONDecoder(parse_constant=_refuse_constant)
        self._members: dict[str, Any] = {}

    def members(self) -> dict[str, Any]:
        self._sequence("{", self._member, "}")
        if self._peek():
            self._fail("Extra data")
        return self._members

    def _member(self) -> None:
        if self._peek() != '"':
            self._fail("Expecting a name in double quotes")
        name = self._value()
        if name in self._members:
            self._fail("A name is given twice")
        _check_limit(len(self._members) + 1, _MAX_MEMBERS, "fields")
        self._take(":")
        if name == "messages" and self._peek() == "[":
            self._members[name] = []
            self._sequence("[", self._message, "]")
        else:
            self._members[name] = self._value()

    def _message(self) -> None:
        found = self._members["messages"]
        _check_limit(len(found) + 1, MAX_APPEND_MESSAGES, "messages")
        if self._peek() != "{":
            self._fail(f"messages[{len(found)}] is not an object")
        start, value = self._at, self._value()
        text = self._text[start : self._at].replace("\n", " ").replace("\r", " ")
        if text.count("{") + text.count("[") > MAX_DEPTH and nesting(value) > MAX_DEPTH:
            raise _too_deep(f"messages[{len(found)}]")
        found.append(Message(text, tokens.of_message(value)))

    def _sequence(self, opening: str, read_one: Callable[[], None], closing: str) -> None:
        self._take(opening)
        if self._peek() != closing:
            read_one()
            while self._peek() == ",":
                self._take(",")
                read_one()
        self._take(closing)

    def _value(self) -> Any:
        self._peek()
        value, self._at = self._decoder.raw_decode(self._text, self._at)
        return value

    def _peek(self) -> str:
        if space := _SPACE.match(self._text, self._at):
            self._at = space.end()
        return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            self._fail(f"Expecting '{mark}'")
        self._at += 1

    def _fail(self, reason: str) -> NoReturn:
        raise json.JSONDecodeError(reason, self._text, self._at)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}, so send it as a string or as null")


def _check_limit(actual: int, limit: int, unit: str) -> None:
    if actual > limit:
        raise TooLarge(f"One append takes up to {limit:,} {unit}. Nothing was stored; send the messages in parts.")


def _too_deep(what: str) -> Invalid:
    return Invalid(
        f"{what} is nested more than {MAX_DEPTH} levels deep. Nothing was stored; send the deep part as a string.",
        code="too_deep",
    )

"""Cutting files and messages into passages, which are what a search finds. Only what people would read is kept."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from agentkeep.git.diff.lines import is_binary
from agentkeep.rules.encoding import as_utf8, decode

MAX_PASSAGE_CHARACTERS = 1000
MAX_INDEXED_BYTES = 2 * 2**20
"""The largest file that is indexed, and how much of a message is."""

_SECTIONS_A_FILE = 2000
"""Past this many, headings no longer start a passage. Each passage repeats its path and headings."""
_MARKDOWN = (".md", ".markdown", ".mdx")
_JSON = (".json", ".jsonl", ".ipynb")
_HEADING = re.compile(r"(#{1,6})[ \t]++(.{0,200})")
_ENCODED = re.compile(r"(?<![A-Za-z0-9+/_-])(?=[a-z+/_-]*+[A-Z0-9])[A-Za-z0-9+/_-]{200,}+={0,2}")
# An unclosed string matches too, or each escaped quote in it would start another scan to its end.
_JSON_STRING = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)(\s*+:)?')
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# What the message shapes of Anthropic, OpenAI and Bedrock carry besides text.
_LABEL = re.compile(
    r"role|type|format|status|model|media_type|stop_reason|timestamp|signature|.*(?:^id|_id|Id|[Uu]uid)"
)


class Passage(NamedTuple):
    """`position` is a file's line, from 1, or a message's index. `words` are searched, and so is `context`."""

    position: int
    text: str
    words: str
    context: str


def of_file(path: str, content: bytes) -> Iterator[Passage]:
    """A text file's sections, each with its path and the headings above it. An empty file is found by its name."""
    if is_binary(as_utf8(content)):
        return
    name, is_json = _storable(path), path.lower().endswith(_JSON)
    text = _storable(_ENCODED.sub("…", decode(content))).replace("\r\n", "\n")
    for line, headings, section in _sections(text) if path.lower().endswith(_MARKDOWN) else [(1, [], text)]:
        for offset, piece in _pieces(section):
            words = _storable(_JSON_STRING.sub(_value_only, piece)) if is_json else piece
            yield Passage(line + offset, piece, words, " ".join([name, *headings]))
    if not text.strip():
        yield Passage(1, "", "", name)


def of_message(index: int, message: dict[str, Any], title: str) -> Iterator[Passage]:
    """A message's text, its tool calls and their results. A transcript's entry holds all that in `message`."""
    inner = message.get("message")
    written = "\n".join(_strings(inner if isinstance(inner, dict) else message))
    text = _storable(_ENCODED.sub("…", written)[:MAX_INDEXED_BYTES])
    return (Passage(index, piece, piece, _storable(title)) for _, piece in _pieces(text))


def _sections(text: str) -> Iterator[tuple[int, list[str], str]]:
    """Markdown, cut before each heading that follows some text: the first line, the headings in force, and the text."""
    headings: dict[int, str] = {}
    lines, start, has_body, in_code, count = text.split("\n"), 0, False, False, 0
    for number, line in enumerate(lines):
        in_code ^= line.startswith(("```", "~~~"))
        if in_code or not (heading := _HEADING.match(line)):
            has_body |= bool(line.strip())
            continue
        if has_body:
            yield start + 1, [*headings.values()], "\n".join(lines[start:number])
            start, has_body, count = number, False, count + 1
        if count == _SECTIONS_A_FILE:
            headings = {}
            break
        level = len(heading[1])
        headings = {depth: title for depth, title in headings.items() if depth < level} | {level: heading[2]}
    yield start + 1, [*headings.values()], "\n".join(lines[start:])


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """The text in short pieces, each with the number of lines before it. It is cut where a reader would pause."""
    start = lines = 0
    while start < len(text):
        end = start + MAX_PASSAGE_CHARACTERS
        if end < len(text):
            cuts = (
                text.rfind(gap, start + MAX_PASSAGE_CHARACTERS // 3, end) for gap in ("\n\n", "\n", ". ", "。", " ")
            )
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
        piece = text[start:end]
        if body := piece.lstrip("\n").rstrip():
            yield lines + len(piece) - len(piece.lstrip("\n")), body
        start, lines = end, lines + piece.count("\n")


def _strings(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            if not (isinstance(inner, str) and _LABEL.fullmatch(name)):
                yield from _strings(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner, key)
    elif isinstance(value, str) and value:
        is_json = key in ("arguments", "output", "content", "text") and value[0] in "{[" and value[-1] in "]}"
        yield _JSON_STRING.sub(_value_only, value) if is_json else value


def _value_only(found: re.Match[str]) -> str:
    """A JSON string without its escapes, or nothing if it is a key."""
    with suppress(ValueError):
        return "" if found[2] else str(json.loads(found[1]))
    return found[0]


def _storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)

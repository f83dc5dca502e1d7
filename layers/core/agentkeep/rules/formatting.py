"""Pretty-prints JSON for `format-json`. Only white space changes, so no number is rounded and no key is lost."""

import json
import re
from typing import NoReturn

MAX_DEPTH = 64  # indentation grows with the square of the depth

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|\{\s*+\}|\[\s*+\]|[{}\[\],:]|[^\s{}\[\],:]++')


def format_json(content: bytes) -> bytes:
    """`content` indented by two spaces, with a final newline. Invalid or very deep JSON comes back as it is."""
    try:
        text = content.decode("utf-8-sig")
        json.loads(text, parse_int=str, parse_float=str, parse_constant=_not_json)
    except (ValueError, RecursionError):
        return content
    pieces = []
    depth = 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in ("{", "[", ","):
            depth += token != ","
            token += "\n" + "  " * depth
        elif token in ("}", "]"):
            depth -= 1
            token = "\n" + "  " * depth + token
        elif token == ":":
            token = ": "
        elif token[0] in "{[":
            token = token[0] + token[-1]
        if depth > MAX_DEPTH:
            return content
        pieces.append(token)
    return "".join([*pieces, "\n"]).encode()


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is JavaScript, not JSON")

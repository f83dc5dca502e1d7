"""Translates git's wildcard patterns into regular expressions with no catastrophic backtracking.

The earliest place where the text between two stars fits is as good as any later one. So each star but the last is an
atomic group, and a match costs at most the pattern's length times the path's.
"""

import re

from dulwich.wildmatch import MalformedPattern, translate_bracket_expression

_STAR = b"*"
_NOTHING = b"(?!)"


def translate(pattern: bytes) -> bytes:
    """A regular expression, for `fullmatch`, of the paths that `pattern` matches. If malformed, none, as in git."""
    try:
        names = _names(pattern)
    except MalformedPattern:
        return _NOTHING
    if _spans_folders(names[-1]):
        names.append([_STAR])  # `a/**` is everything inside `a`, and not `a` itself
    runs = [b""]
    for position, tokens in enumerate(names, start=1):
        if _spans_folders(tokens):
            runs.append(b"")
        else:
            runs[-1] += _name(tokens) + (b"/" if position < len(names) else b"")
    return _with_gaps(runs, b"(?:[^/]++/)")


def is_malformed(pattern: bytes) -> bool:
    return translate(pattern) == _NOTHING


def _names(pattern: bytes) -> list[list[bytes]]:
    """Split a pattern at its slashes, and each part into tokens: a star, or an expression for exactly one byte."""
    names: list[list[bytes]] = [[]]
    position = 0
    while position < len(pattern):
        byte = pattern[position : position + 1]
        position += 1
        if byte == b"\\":
            if position == len(pattern):
                raise MalformedPattern(pattern)
            token = re.escape(pattern[position : position + 1])
            position += 1
        elif byte == b"[":
            position, token = translate_bracket_expression(pattern, position)
        else:
            token = {b"*": _STAR, b"?": b"[^/]"}.get(byte) or re.escape(byte)
        if token == b"/":
            names.append([])
        else:
            names[-1].append(token)
    return names


def _spans_folders(tokens: list[bytes]) -> bool:
    return len(tokens) > 1 and set(tokens) == {_STAR}


def _name(tokens: list[bytes]) -> bytes:
    runs = [b""]
    for token in tokens:
        if token == _STAR:
            runs.append(b"")
        else:
            runs[-1] += token
    expression = _with_gaps(runs, b"[^/]")
    return b"(?>%b(?![^/]))" % expression if len(runs) > 1 else expression


def _with_gaps(runs: list[bytes], filler: bytes) -> bytes:
    """An expression for the `runs` in order, with any number of `filler` between neighbours."""
    if len(runs) == 1:
        return runs[0]
    first, *middle, last = runs
    return first + b"".join(b"(?>%b*?%b)" % (filler, run) for run in middle if run) + filler + b"*" + last

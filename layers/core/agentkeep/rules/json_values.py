"""Measures the size and depth of JSON, which once parsed can take a hundred times the memory of its text."""

_BEFORE_A_VALUE = (b",", b"[", b"{")
_PIECE_BYTES = 2**20


def has_more_values(text: bytes, limit: int) -> bool:
    """Whether unparsed JSON holds more than `limit` values, at any depth. An empty list or object counts twice."""
    if _marks(text) <= limit:
        return False
    if b"\0" in text:
        return True  # UTF-16 or UTF-32, which `json.loads` takes too, and whose strings the bytes do not show
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = in_string = 0
    for start in range(0, len(unescaped), _PIECE_BYTES):
        parts = unescaped[start : start + _PIECE_BYTES].split(b'"')
        marks += _marks(b"".join(parts[in_string::2]))
        if marks > limit:
            return True
        in_string = (in_string + len(parts) - 1) % 2
    return False


def nesting(value: object) -> int:
    """The depth of nested lists and objects. It does not recurse, so no depth overflows the stack."""
    depth, level = 0, [value]
    while containers := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    return depth


def _marks(text: bytes) -> int:
    return sum(map(text.count, _BEFORE_A_VALUE))

"""Printing. Results go to standard output; messages and progress to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def show(as_json: bool, value: Any, text: str) -> None:
    """Print a result: `value` for programs, or else `text` for people."""
    if as_json:
        print(json.dumps(value, indent=2))
    elif text:
        print(harmless(text))


def note(message: str) -> None:
    print(harmless(message), file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def harmless(text: str) -> str:
    """Escape control characters. Agents choose names and messages, so nothing in them may steer the terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> str:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    if not cells:
        return empty
    lines = [[heading.upper() for heading in headings], *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def fields(pairs: Iterable[tuple[str, object]]) -> str:
    """Labelled values, one a line. Those that are None are left out."""
    given = [(f"{label}:", value) for label, value in pairs if value is not None]
    width = max(len(label) for label, _ in given)
    return "\n".join(f"{label:<{width}} {value}" for label, value in given)


def size(count: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def when(timestamp: str | None) -> str | None:
    """An ISO time from the service, to the second."""
    return f"{timestamp[:19].replace('T', ' ')} UTC" if timestamp else None


def short(commit: str | None) -> str:
    return commit[:10] if commit else "-"

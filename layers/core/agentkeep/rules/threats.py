"""Scans a file for what must not reach a commit: credentials, private keys and hidden instructions."""

import codecs
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from agentkeep.errors import Violation
from agentkeep.rules.credentials import ThreatMatch, find_credentials, find_lookalikes
from agentkeep.rules.encoding import as_utf8
from agentkeep.rules.hidden_text import find_hidden_text, without_invisibles

REDACTED = "[redacted]"
MAX_FINDINGS = 1000  # in one file

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".ipynb")
_JSON_START = re.compile(rb'\s*+(?:\{\s*+"|\[\s*+["{])')
_JSON_ESCAPES = re.compile(rb"\\(?:[\\/]|u(?!00[01])[0-9a-fA-F]{4}(?:\\u(?!00[01])[0-9a-fA-F]{4})*+)")

_Hit = tuple[str, int, bytes]  # kind, line, matched text


@dataclass(frozen=True)
class ThreatFinding:
    """A threat found in a file. It holds no part of the secret, so it is safe to show, log and store."""

    id: str  # of the path and the matched text, so an owner's allowance outlives edits around it
    path: str  # masked where the path is itself the threat
    line: int | None  # None where the path is itself the threat
    kind: str

    def violation(self) -> Violation:
        place = f"The name of {self.path}" if self.line is None else f"{self.path}, line {self.line:,},"
        message = f"{place} holds {self.kind}. Remove it; if it is harmless, the owner can allow finding {self.id}."
        return Violation("threat", self.path, message, actual=self.kind, line=self.line, finding=self.id)


def scan(path: str, content: bytes, previous: bytes | None = None) -> list[ThreatFinding]:
    """The threats that this version of a file brings, by line. What `previous` held is already in history."""
    name = path.encode(errors="replace")
    in_name = [*_credentials(name), *_hidden(name)]
    hits: list[tuple[str, int | None, bytes]] = list(_hits(path, content))
    if previous is None:
        hits += [(kind, None, text) for kind, _, text in in_name]
    elif hits:
        known = {text for _, _, text in _hits(path, previous)}
        hits = [(kind, line, text) for kind, line, text in hits if text not in known]
    safe_path = without_invisibles(redact(path)) if in_name else path
    findings = {
        ThreatFinding(hashlib.sha256(name + b"\0" + text).hexdigest()[:16], safe_path, line, kind)
        for kind, line, text in hits
    }
    return sorted(findings, key=lambda finding: (finding.line or 0, finding.id))


def redact(text: str) -> str:
    """`text` with everything in the shape of a credential hidden: for what a git host said, and for logs."""
    content = text.encode(errors="backslashreplace")
    pieces = []
    position = 0
    for start, end in sorted(find_lookalikes(content)):
        if start >= position:
            pieces += [content[position:start], REDACTED.encode()]
        position = max(position, end)
    return b"".join([*pieces, content[position:]]).decode(errors="replace")


def _hits(path: str, content: bytes) -> list[_Hit]:
    """The threats in a file's text, and then those that only its bytes show, since a file can mix encodings."""
    text, raw = as_utf8(content), content.removeprefix(codecs.BOM_UTF8)
    hits = _in_text(path, text)
    others = _in_text(path, raw) if text != raw else []
    if b"\0" in content:  # UTF-16 may lie inside binary data, at any offset
        others += [*_credentials(content[::2]), *_credentials(content[1::2])]
    examined, seen = max(len(hits), len(others)), {secret for _, _, secret in hits}
    hits += [hit for hit in others if hit[2] not in seen]
    if examined > MAX_FINDINGS:
        # Its text stands for the whole file, so that allowing it never allows something that is added later.
        return [("more threats than can be listed", 1, hashlib.sha256(content).digest()), *hits[:MAX_FINDINGS]]
    return hits


def _in_text(path: str, text: bytes) -> list[_Hit]:
    if path.lower().endswith(_JSON_SUFFIXES) or _JSON_START.match(text):
        text = _JSON_ESCAPES.sub(_unescaped, text)
    return [*_credentials(text), *_hidden(text)]


def _unescaped(escapes: re.Match[bytes]) -> bytes:
    """Decode JSON escapes. Control characters stay escaped, so that line numbers hold."""
    if escapes[0] == b"\\\\":
        return escapes[0]
    decoded: str = json.loads(b'"%b"' % escapes[0])
    return decoded.encode(errors="replace")


def _credentials(content: bytes) -> Iterator[_Hit]:
    return _with_lines(find_credentials(content), partial(content.count, b"\n"))


def _hidden(content: bytes) -> Iterator[_Hit]:
    if content.isascii():
        return iter(())
    text = content.decode(errors="replace")
    is_binary = "\0" in text and "\N{REPLACEMENT CHARACTER}" in text
    return _with_lines(find_hidden_text(text, runs_only=is_binary), partial(text.count, "\n"))


def _with_lines(matches: Iterable[ThreatMatch], breaks_between: Callable[[int, int], int]) -> Iterator[_Hit]:
    """The matches in order, each with its line number: at most one more than `MAX_FINDINGS`."""
    line, position = 1, 0
    for match in sorted(islice(matches, MAX_FINDINGS + 1), key=lambda match: match.start):
        line += breaks_between(position, match.start)
        position = match.start
        yield match.kind, line, match.text

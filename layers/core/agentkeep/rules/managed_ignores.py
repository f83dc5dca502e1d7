"""The block that agentkeep maintains at the top of an agent's `.gitignore`, and the files that are never committed."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from agentkeep.rules.encoding import as_utf8
from agentkeep.rules.globs import MAX_GLOBS, alternatives, from_the_root, glob_problem
from agentkeep.rules.ignores import RuleList

BEGIN = "# >>> agentkeep: this block is rewritten at each sync. Put your own rules below it. >>>"
END = "# <<< agentkeep <<<"

_DEFAULTS = {
    "# Caches": "__pycache__/ *.pyc .cache/ .mypy_cache/ .pytest_cache/ .ruff_cache/ .ipynb_checkpoints/ .DS_Store",
    "# Virtual environments": ".venv/ venv/ .tox/ .nox/ /.conda/ /.pyenv/",
    "# Dependencies and installed tools": (
        "node_modules/ bower_components/ site-packages/ .pnpm-store/ .npm/ .gradle/ .terraform/ "
        "/.local/ /.bun/ /.nvm/ /.m2/ /.cargo/registry/ /.cargo/bin/ /.rustup/ /go/pkg/"
    ),
    "# Databases": (
        "*.db *.db-wal *.db-shm *.db-journal *.sqlite *.sqlite-wal *.sqlite-shm *.sqlite-journal "
        "*.sqlite3 *.sqlite3-wal *.sqlite3-shm *.sqlite3-journal *.duckdb *.duckdb.wal"
    ),
    "# Transcripts and histories": (
        "/.claude/projects/ /.claude/sessions/ /.claude/todos/ /.claude/debug/ /.claude/statsig/ /.claude/backups/ "
        "/.claude/shell-snapshots/ /.claude/session-env/ /.claude/file-history/ /.claude/history.jsonl "
        "/.codex/sessions/ /.codex/log/ /.codex/history.jsonl /.gemini/tmp/ /.copilot/session-state/ "
        ".aider.chat.history.md .aider.input.history .bash_history .zsh_history .python_history .psql_history"
    ),
    "# Settings that often hold a token": ".npmrc .envrc settings.local.json *.tfstate *.tfstate.backup",
}
_CREDENTIALS = (
    ".env .env.* *.env !.env*.example !.env*.sample !.env*.template !.env.dist !example.env !sample.env "
    ".mcp.json .credentials.json credentials.json .claude.json .claude.json.* **/.codex/auth.json "
    "**/.gemini/oauth_creds.json *.pem *.key *.p12 *.pfx *.jks *.keystore *.ppk id_rsa id_dsa id_ecdsa id_ed25519 "
    ".ssh/ .aws/ .gnupg/ .kube/ /.azure/ **/.config/gh/ **/.config/gcloud/ **/.docker/config.json "
    "**/.cargo/credentials* .netrc .pypirc .pgpass .git-credentials .vault-token"
)
_CONTENT = "/content/"
_SECTIONS = {
    **_DEFAULTS,
    "# Credentials: never committed, whatever the rules below say": _CREDENTIALS,
    "# Generated files: never committed": _CONTENT,
}
_FIXED_LINES = tuple(line for heading, rules in _SECTIONS.items() for line in (heading, *rules.split()))
_DATA_HEADING = "# Declared in template.yaml, never committed: "
_SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


def with_managed_block(gitignore: bytes | None, data_paths: Sequence[str]) -> bytes:
    """`gitignore` with one current block on top, and every line that agentkeep did not write below it, unchanged.

    A byte order mark stays first, the only place where git skips it. UTF-16, which git cannot read, becomes UTF-8.
    """
    mark = codecs.BOM_UTF8 if gitignore and gitignore.startswith(codecs.BOM_UTF8) else b""
    lines = re.findall(rb"[^\n]*+\n|[^\n]++", as_utf8(gitignore or b""))
    newline = "\r\n" if lines and lines[0].endswith(b"\r\n") else "\n"
    block = [BEGIN, *_FIXED_LINES, *(line for pattern in data_paths for line in _data_section(pattern)), END]
    ours = _lines_of_old_blocks([line.decode(errors="replace").strip() for line in lines])
    theirs = (line for number, line in enumerate(lines) if number not in ours)
    return mark + "".join(line + newline for line in block).encode() + b"".join(theirs)


def never_committed(path: str, data_paths: Sequence[str]) -> str | None:
    """The reason why this file is never committed, whatever any ignore file says, or None."""
    if _rule_list(_CREDENTIALS).ignores(path.lower()):
        return f"{path} is a place for credentials, which are never committed."
    if _rule_list(_CONTENT).ignores(path):
        return f"{path} is in the top-level content/, which is never committed."
    if data_paths and _declared(tuple(data_paths)).ignores(path):
        return f"{path} is declared under data_paths in template.yaml, and declared data is never committed."
    return None


@lru_cache(maxsize=2)
def _rule_list(rules: str) -> RuleList:
    return RuleList(rules.encode().split())


@lru_cache(maxsize=64)
def _declared(data_paths: tuple[str, ...]) -> RuleList:
    return RuleList(line.encode() for pattern in data_paths for line in _data_section(pattern))


def _data_section(pattern: str) -> Iterator[str]:
    """The lines for one `data_paths` pattern. Its heading identifies them after the template has dropped it."""
    yield _DATA_HEADING + pattern
    for choice in alternatives(pattern):
        is_plain_name = not re.search(r"[/*?\[]", choice)  # `data` means the one at the top, not src/data too
        rule = "/" + (choice if is_plain_name else from_the_root(choice))
        yield rule
        if not rule.endswith("*"):
            yield from (rule + ending for ending in _SQLITE_SIDE_FILES)


def _lines_of_old_blocks(lines: list[str]) -> set[int]:
    """The numbers of the lines that agentkeep wrote. People edit the block, so its markers only say where to look."""
    markers = [number for number, line in enumerate(lines) if line in (BEGIN, END)]
    ours = set(markers)
    for above, below in zip([-1, *markers], [*markers, len(lines)], strict=True):
        opened = above >= 0 and lines[above] == BEGIN
        closed = below < len(lines) and lines[below] == END
        between = range(above + 1, below)
        if opened or closed:
            ours.update(_written_by_us(lines, between if opened else between[::-1], is_whole=opened and closed))
    return ours


def _written_by_us(lines: list[str], numbers: Sequence[int], *, is_whole: bool) -> Iterator[int]:
    """Those of `numbers` whose line agentkeep writes, each once. With a marker gone, any other line ends the block."""
    expected = Counter(_FIXED_LINES)
    headings = (lines[number] for number in numbers if lines[number].startswith(_DATA_HEADING))
    for heading in islice(headings, MAX_GLOBS):
        if glob_problem(pattern := heading.removeprefix(_DATA_HEADING)) is None:
            expected.update(_data_section(pattern))
    for number in numbers:
        if expected[lines[number]] > 0:
            expected[lines[number]] -= 1
            yield number
        elif not is_whole:
            return

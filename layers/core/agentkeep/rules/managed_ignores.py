"""The block that agentkeep maintains at the top of an agent's `.gitignore`, and the files that are never committed."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile

from agentkeep.rules.encoding import as_utf8
from agentkeep.rules.globs import MAX_GLOBS, alternatives, from_the_root, glob_problem
from agentkeep.rules.ignores import MAX_IGNORE_BYTES, RuleList, rule_in
from agentkeep.rules.paths import folders_of

BEGIN = "# >>> agentkeep: this block is rewritten at each sync. Put your own rules below it. >>>"
END = "# <<< agentkeep <<<"
MAX_OPENING_RULES = 200
MAX_OPENING_DEPTH = 20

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
_CLAUDE_CODE_NOTES = "!/.claude/projects/ /.claude/projects/*/* !/.claude/projects/*/memory/"
_SECTIONS = {**_DEFAULTS, "# Credentials: never committed, whatever the rules below say": _CREDENTIALS}
_INCIDENTAL = " ".join([*_SECTIONS.values(), ".git", _CLAUDE_CODE_NOTES])
_FIRST_LINES = tuple(line for heading, rules in _SECTIONS.items() for line in (heading, *rules.split()))
_OPENING_HEADING = "# Folders that git must enter to reach what your ! rules name"
_LAST_LINES = ("# Generated files: never committed", _CONTENT)
_DATA_HEADING = "# Declared in template.yaml, never committed: "
_SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


def with_managed_block(gitignore: bytes | None, data_paths: Sequence[str], *, opening: bool = True) -> bytes:
    """`gitignore` with one current block on top, and every line that agentkeep did not write below it, unchanged.

    A byte order mark stays first, the only place where git skips it. UTF-16, which git cannot read, becomes UTF-8.
    Without `opening` the block does not depend on the rules below it, and so is the same on each side of a merge.
    """
    mark = codecs.BOM_UTF8 if gitignore and gitignore.startswith(codecs.BOM_UTF8) else b""
    lines = _lines(gitignore)
    newline = "\r\n" if lines and lines[0].endswith(b"\r\n") else "\n"
    theirs, data = _own(lines), (line for pattern in data_paths for line in _data_section(pattern))
    block = [BEGIN, *_FIRST_LINES, *(_opening_section(theirs) if opening else ()), *_LAST_LINES, *data, END]
    return mark + "".join(line + newline for line in block).encode(errors="surrogateescape") + theirs


def opens_folders(gitignore: bytes | None) -> bool:
    """Whether one of the user's `!` rules reaches into a folder that the block ignores."""
    return bool(_opening_section(_own(_lines(gitignore))))


def is_incidental(path: str, *, folder: bool = False) -> bool:
    """Whether a path is a cache, a dependency, a credential or the like. Its folders are not checked.

    That is what the block ignores, but for the notes that Claude Code keeps among its transcripts.
    """
    rules = _rule_list(_INCIDENTAL)
    return bool(rules.verdict(path.lower(), folder) or rules.verdict(path, folder))


def never_committed(path: str, data_paths: Sequence[str]) -> str | None:
    """The reason why this file is never committed, whatever any ignore file says, or None."""
    if _rule_list(_CREDENTIALS).ignores(path.lower()):
        return f"{path} is a place for credentials, which are never committed."
    if _rule_list(_CONTENT).ignores(path):
        return f"{path} is in the top-level content/, which is never committed."
    if data_paths and _declared(tuple(data_paths)).ignores(path):
        return f"{path} is declared under data_paths in template.yaml, and declared data is never committed."
    return None


def _lines(gitignore: bytes | None) -> list[bytes]:
    return re.findall(rb"[^\n]*+\n|[^\n]++", as_utf8(gitignore or b""))


def _own(lines: list[bytes]) -> bytes:
    """All that agentkeep did not write."""
    ours = _lines_of_old_blocks([line.decode(errors="replace").strip() for line in lines])
    return b"".join(line for number, line in enumerate(lines) if number not in ours)


def _opening_section(own: bytes) -> list[str]:
    """The lines that let `!` rules reach into the folders of the defaults, and leave the rest of those ignored.

    Git never looks inside an ignored folder, so each one on the way is brought back, and all that it holds is ignored.
    """
    if len(own) > MAX_IGNORE_BYTES:
        return []
    defaults, lines = _rule_list(" ".join(_DEFAULTS.values())), own.replace(b"\0", b"").split(b"\n")
    ways = (way for way in map(_way_to, lines) if any(defaults.verdict(folder, True) for folder in way))
    if not (wanted := list(islice(ways, MAX_OPENING_RULES))):
        return []
    rules, opened = RuleList(lines), set()
    for way in wanted:
        closed = False
        for folder in way:
            verdict = rules.verdict(folder, True)
            if verdict or never_committed(f"{folder}/-", ()):
                break
            if closed := verdict is None and (closed or bool(defaults.verdict(folder, True))):
                opened.add(folder)
    in_order = sorted(opened, key=lambda folder: (folder.count("/"), folder))
    return [_OPENING_HEADING, *(line for folder in in_order for line in _opening(folder))] if opened else []


def _way_to(line: bytes) -> list[str]:
    """The folders that a `!` rule passes through, outermost first, as patterns."""
    rule = (rule_in(line) or b"").decode(errors="surrogateescape")
    pattern = rule[1:].strip("/")
    return list(folders_of(pattern)) if rule.startswith("!") and pattern.count("/") <= MAX_OPENING_DEPTH else []


def _opening(folder: str) -> tuple[str, str]:
    return (f"/{folder}", f"!/{folder}/") if folder.endswith("/**") else (f"!/{folder}/", f"/{folder}/*")


@lru_cache(maxsize=3)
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
    expected = Counter([*_FIRST_LINES, *_LAST_LINES, *_opening_lines([lines[number] for number in sorted(numbers)])])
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


def _opening_lines(lines: list[str]) -> Iterator[str]:
    """The opening section among these lines. The rules that it served may be gone, so it is known by its pairs."""
    if _OPENING_HEADING in lines:
        section = set(takewhile(lambda line: line not in _LAST_LINES, lines[lines.index(_OPENING_HEADING) :]))
        pairs = (_opening(line[2:-1]) for line in section if line.startswith("!/") and line.endswith("/"))
        yield _OPENING_HEADING
        yield from (line for pair in pairs if section.issuperset(pair) for line in pair)

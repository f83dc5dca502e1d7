"""The globs of `file-glob` and `data_paths`: git's wildcards, and `{a,b}` for alternatives."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from agentkeep.rules.paths import shown

MAX_GLOBS = 200
MAX_GLOB_LENGTH = 512
MAX_ALTERNATIVES = 32

_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")


def glob_problem(glob: str) -> str | None:
    """An error message that says what is wrong with this glob and how to write it, or None."""
    fault = _spelling_fault(glob) or _syntax_fault(glob)
    return fault and f"{shown(glob)} {fault}."


def matches(globs: tuple[str, ...], path: str) -> bool:
    """Whether any glob matches this relative path. One without a slash matches at any depth."""
    return _compiled(globs).fullmatch(path.encode(errors="surrogatepass")) is not None


def alternatives(glob: str) -> Iterator[str]:
    """The glob with its braces expanded: `a.md`, then `a.json`, for `a.{md,json}`."""
    if (braces := _BRACES.search(glob)) is None:
        yield glob
        return
    for choice in braces[1].split(","):
        yield from alternatives(glob[: braces.start()] + choice + glob[braces.end() :])


def _spelling_fault(glob: str) -> str | None:
    if not glob.strip("./ "):
        return "names no file; write a pattern such as 'notes/*.md', or '**' for everything"
    if len(glob) > MAX_GLOB_LENGTH:
        return f"is longer than {MAX_GLOB_LENGTH} characters; shorten it"
    if re.search(r"[\x00-\x1f\x7f\ud800-\udfff\ufffd]", glob):
        return "holds a line break, a control character or text that is not UTF-8; give one plain pattern per item"
    if "\\" in glob:
        return "holds a backslash; separate folders with /"
    if glob.startswith("!"):
        return "is an exclusion, which is not supported; list only the files to include"
    if re.match(r"/|~/|[A-Za-z]:/", glob):
        return "is absolute; write it relative to the folder, such as 'notes/*.md'"
    if not {"", ".", ".."}.isdisjoint(glob.removeprefix("./").removesuffix("/").split("/")):
        return "has a part that is empty, '.' or '..'; name files inside the folder"
    return None


def _syntax_fault(glob: str) -> str | None:
    from agentkeep.rules.wildcards import is_malformed

    choices = list(islice(alternatives(glob), MAX_ALTERNATIVES + 1))
    if len(choices) > MAX_ALTERNATIVES:
        return f"has more than {MAX_ALTERNATIVES} alternatives in braces; use a wildcard"
    if glob.count("{") != glob.count("}"):
        return "has a brace without its partner; write alternatives as {a,b}, and quote the pattern"
    if any(is_malformed(choice.encode()) for choice in choices):
        return "has a [ that is not closed; close it, or write [[] for the bracket itself"
    return None


@lru_cache(maxsize=256)
def _compiled(globs: tuple[str, ...]) -> re.Pattern[bytes]:
    from agentkeep.rules.wildcards import translate

    choices = (from_the_root(choice) for glob in globs for choice in alternatives(glob))
    return re.compile(b"|".join(translate(choice.encode()) for choice in choices) or b"(?!)")


def from_the_root(glob: str) -> str:
    """The glob as a git pattern that is anchored at the root: `*.md` becomes `**/*.md`."""
    if "/" not in glob:
        return f"**/{glob}"
    glob = re.sub(r"(?<![^/])\*\*(?=[^/*])", "**/*", glob.removeprefix("./"))  # people mean `a/**.md` to go deep
    return f"{glob}**" if glob.endswith("/") else glob

"""Checks that paths and branch names are safe in git (`git fsck --strict`) and on the disk of any checkout."""

import re
from collections.abc import Iterator

MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255
MAX_DEPTH = 64
MAX_BRANCH_BYTES = 244  # GitHub allows 255 bytes, refs/heads/ included
MAX_ATTRIBUTES_LINE = 2047  # git's own limit
_SHOWN = 120

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_HFS_IGNORES = re.compile(r"[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def _aliases(name: str, hashed: str) -> re.Pattern[str]:
    """A pattern for `.name` and the 8.3 short names that NTFS may give it: plain ones, then ones from a hash."""
    from_hash = "|".join(f"{hashed[:kept]}~[1-9][0-9]{{{6 - kept}}}" for kept in range(7))
    return re.compile(rf"\.{name}|{name[:6]}~[1-4]|{from_hash}")


_GITMODULES = _aliases("gitmodules", "gi7eba")
_GITATTRIBUTES = _aliases("gitattributes", "gi7d29")

_BRANCH_FAULTS = (
    (r"\A\Z", "is empty"),
    (r"[\x00-\x20\x7f-\x9f\ud800-\udfff]|\s", "holds a space or a control character"),
    (r"[~^:?*\[\\]|\.\.|@\{", "holds one of ~ ^ : ? * [ \\ .. @{"),
    (r"\A/|/\Z|//", "has a slash at one end, or two in a row"),
    (r"(\A|/)\.|\.lock(/|\Z)|\.\Z", "has a part that starts with a dot or ends with .lock, or a dot at its end"),
    (r"\A-", "starts with a hyphen"),
    (r"\A(HEAD|@)\Z", "is a name that git reserves"),
    (r"\Arefs/", "starts with refs/, which a branch's name leaves out"),
)


def shown(text: str) -> str:
    """`text` quoted for a message: shortened, and with control characters escaped."""
    return repr(text if len(text) <= _SHOWN else f"{text[:_SHOWN]}...")


def path_problem(path: str) -> str | None:
    """An error message that says why a file cannot be stored at this relative path, or None."""
    fault = _spelling_fault(path) or _size_fault(path) or _reserved_fault(path)
    return fault and f"The path {shown(path)} {fault}."


def content_problem(path: str, content: bytes) -> str | None:
    """An error message that says why git hosts would refuse this content at this path, or None."""
    is_attributes = _GITATTRIBUTES.fullmatch(_as_resolved(path.rpartition("/")[2]))
    if is_attributes and any(len(line) > MAX_ATTRIBUTES_LINE for line in content.split(b"\n")):
        return f"{path} has a line of more than {MAX_ATTRIBUTES_LINE:,} bytes, which git refuses. Break the line up."
    return None


def names_git_folder(name: str) -> bool:
    """Whether some file system would open `.git` under this name."""
    return _as_resolved(name) in (".git", "git~1")


def folders_of(path: str) -> Iterator[str]:
    """A path's parent folders, outermost first: `a`, then `a/b`, for `a/b/c`."""
    end = path.find("/")
    while end != -1:
        yield path[:end]
        end = path.find("/", end + 1)


def tidied(typed: str | None) -> str:
    """A typed path, normalised: `./notes/` is `notes`, while `/` and `.` are the top folder, ""."""
    return "/".join(name for name in (typed or "").split("/") if name not in ("", "."))


def branch_problem(name: str) -> str | None:
    """An error message that says why this cannot name a branch, or None."""
    for pattern, fault in _BRANCH_FAULTS:
        if re.search(pattern, name):
            return f"The branch name {shown(name)} {fault}."
    if len(name.encode()) > MAX_BRANCH_BYTES:
        return f"The branch name {shown(name)} is longer than {MAX_BRANCH_BYTES} bytes."
    return None


def _spelling_fault(path: str) -> str | None:
    if not path:
        return "is empty; give the file a name"
    if _SURROGATE.search(path):
        return "is not valid UTF-8; rename the file"
    if _CONTROL.search(path):
        return "holds a control character; rename the file"
    if "\\" in path:
        return "holds a backslash; separate folders with /"
    if path.startswith("/") or re.match(r"[A-Za-z]:/", path):
        return "is absolute; give it relative to the folder"
    if not {"", ".", ".."}.isdisjoint(path.split("/")):
        return "has a part that is empty, '.' or '..'; write it as folder/name, inside the folder"
    return None


def _size_fault(path: str) -> str | None:
    encoded = path.encode()
    if len(encoded) > MAX_PATH_BYTES:
        return f"is longer than {MAX_PATH_BYTES:,} bytes; shorten it"
    if encoded.count(b"/") >= MAX_DEPTH:
        return f"is more than {MAX_DEPTH} levels deep; move the file up"
    if any(len(name) > MAX_NAME_BYTES for name in encoded.split(b"/")):
        return f"has a name of more than {MAX_NAME_BYTES} bytes; shorten it"
    return None


def _reserved_fault(path: str) -> str | None:
    names = [_as_resolved(name) for name in path.split("/")]
    if any(map(names_git_folder, names)):
        return "has a part that git takes for its own .git folder; rename it"
    if any(_GITMODULES.fullmatch(name) for name in names):
        return "has a part that git takes for .gitmodules, which makes clones fetch other repositories; rename it"
    if any(_GITATTRIBUTES.fullmatch(name) for name in names[:-1]):
        return "has a folder that git takes for the file .gitattributes; rename it"
    return None


def _as_resolved(name: str) -> str:
    """The name that HFS+ or NTFS would open: they ignore case, some marks, `:stream`, and final dots and spaces."""
    return _HFS_IGNORES.sub("", name).partition(":")[0].rstrip(". ").lower()

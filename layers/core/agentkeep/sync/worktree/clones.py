"""Recognising a folder of the workspace as a clone of another repository."""

import posixpath
import re

from agentkeep.git.objects import to_text
from agentkeep.snapshots.entries import MAX_PATH_BYTES, join
from agentkeep.snapshots.tree import Tree
from agentkeep.sync.worktree.scope import rule_reader

_POINTS_TO = "gitdir: "
_SECTION = re.compile(rb"^[ \t]*+\[", re.MULTILINE)
_REMOTE = re.compile(rb'remote(?:[ \t]++"|\.)', re.IGNORECASE)
_URL = re.compile(rb"(?:^|\])[ \t]*+url[ \t]*+=", re.IGNORECASE | re.MULTILINE)


def why_a_clone(tree: Tree, folder: str) -> str | None:
    """What shows that this folder's files have a home in another repository, if anything does.

    `.git` is the repository, or in a worktree or a submodule it says where that is. One that lies outside the workspace
    cannot be asked for its remotes, and counts as having one.
    """
    if (place := _git_folder(tree, folder)) is None:
        return None
    if (found := _in_workspace(tree, folder, place)) and (common := _short_text(tree, join(found, "commondir"))):
        found = _in_workspace(tree, found, common)
    if found is None:
        return "a checkout of a repository that is outside the workspace"
    sections = _SECTION.split(rule_reader(tree)(join(found, "config")) or b"")[1:]
    return "a clone of another repository" if any(_REMOTE.match(s) and _URL.search(s) for s in sections) else None


def _git_folder(tree: Tree, folder: str) -> str | None:
    """Where a folder says that its repository is: an absolute path, or one relative to it."""
    entry = tree.lookup(path := join(folder, ".git"))
    if entry is None or entry.kind != "file":
        return entry and (entry.target or ".git")
    text = _short_text(tree, path)
    return text.removeprefix(_POINTS_TO) if text.startswith(_POINTS_TO) else None


def _in_workspace(tree: Tree, start: str, place: str) -> str | None:
    """The git folder at `place`. A workspace can be mounted anywhere, so any ending of a full path can be it."""
    if posixpath.isabs(place):
        names = posixpath.normpath(place).strip("/").split("/")
        endings = ("/".join(names[skipped:]) for skipped in range(len(names)))
        return next((path for path in endings if tree.lookup(join(path, "HEAD"))), None)
    path = posixpath.normpath(join(start, place))
    return path if tree.lookup(path) else None


def _short_text(tree: Tree, path: str) -> str:
    entry = tree.lookup(path)
    return to_text(tree.read(entry)).strip() if entry and entry.kind == "file" and entry.size <= MAX_PATH_BYTES else ""

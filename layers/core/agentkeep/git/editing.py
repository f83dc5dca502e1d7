"""Making trees and commits that `git fsck --strict` accepts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from agentkeep.errors import RulesBroken, Violation
from agentkeep.git.history import commits_between
from agentkeep.git.objects import (
    EMPTY_TREE,
    EXECUTABLE,
    FILE,
    FOLDER,
    SUBMODULE,
    SYMLINK,
    Author,
    Kind,
    Signer,
    TreeEntry,
    WritableStore,
    format_row,
    printable,
    row_order,
)
from agentkeep.git.trees import entry_named, position, tree_id
from agentkeep.rules.paths import content_problem, path_problem, shown

Edit = bytes | TreeEntry | None
"""New content, which keeps a file's executable bit; or an entry whose object is in the store; or None to delete."""

AGENT_TRAILER, RUN_TRAILER = "Agent", "Run"
SERVICE = Author("agentkeep", "agentkeep@localhost")
_NOT_IN_IDENTITY = re.compile(r"[<>\x00-\x1f\x7f]")
_UNDECODED_BYTE = re.compile(r"[\udc80-\udcff]")
_HEADER = re.compile(r"^(\S+) (.*(?:\n .*)*)", re.MULTILINE)
_MANY_ROWS = 256


def agent_author(name: str) -> Author:
    return Author(name, f"{name}@agentkeep.invalid")


def edit_tree(store: WritableStore, tree: str, edits: Mapping[str, Edit]) -> str:
    """The tree with `edits` made. Deleting what is not there is no error, and a folder left empty goes away.

    Raises `RulesBroken` for paths that git cannot hold, and for a name that would be both a file and a folder.
    """
    faults = {path: fault for path, edit in edits.items() if (fault := _fault(store, path, edit))}
    if not faults:
        tree = _edit(store, tree, edits, "", faults)
    if faults:
        raise RulesBroken.listing([Violation("path", printable(path), fault) for path, fault in faults.items()])
    return tree


def replace_entries(store: WritableStore, tree: str, replacements: Mapping[str, TreeEntry | None]) -> str:
    """The tree with names directly inside it set or removed, unchecked."""
    rows = store.rows(tree)
    spots = (position(rows, name, folder=folder) for name in replacements for folder in (False, True))
    rows = rows.copy()
    for index in sorted([index for index, found in spots if found], reverse=True):
        del rows[index]
    added = {name: entry for name, entry in replacements.items() if entry}
    if len(added) > _MANY_ROWS:
        return store.add_tree(sorted([*rows, *map(format_row, added, added.values())], key=row_order))
    for name, entry in added.items():
        rows.insert(position(rows, name, folder=entry.is_folder)[0], format_row(name, entry))
    return store.add_tree(rows)


def folder_entry(tree: str) -> TreeEntry | None:
    return None if tree == EMPTY_TREE else TreeEntry(FOLDER, tree)


def add_commit(
    store: WritableStore,
    tree: str,
    parents: Sequence[str | None],
    *,
    author: Author,
    message: str,
    at: float,
    trailers: Mapping[str, str] | None = None,
) -> str:
    """Add a commit and return its id. None is no parent. Given `trailers`, nothing in `message` can pass for one.

    If the store has a signer, that signs the commit and is its committer.
    """
    if tree == EMPTY_TREE:
        store.add_tree([])
    lines = [message.replace("\0", "").strip() or "Update"]
    if trailers:
        lines += ["", *(f"{key}: {printable(value)}" for key, value in trailers.items())]
    return _write_commit(store, tree, parents, author, at, "\n".join([*lines, ""]))


def signed_again(store: WritableStore, head: str, pushed: Iterable[str | None]) -> str:
    """`head`, once the agents' commits that `pushed` do not reach are made again with the store's signer.

    A commit keeps its id if it has that signature already and its parents keep theirs. Without a signer all do.
    """
    if (signer := store.signer()) is None:
        return head
    waiting = {each.oid: each for each in commits_between(store, [head], pushed) if AGENT_TRAILER in each.trailers}
    new: dict[str, str] = {}
    pending = [head] if head in waiting else []
    while pending:
        commit = waiting[pending[-1]]
        if first := [parent for parent in commit.parents if parent in waiting and parent not in new]:
            pending.append(first[0])
            continue
        parents = tuple(new.get(parent, parent) for parent in commit.parents)
        if parents == commit.parents and _is_signed_by(store, commit.oid, signer):
            new[pending.pop()] = commit.oid
        else:
            new[pending.pop()] = _write_commit(store, commit.tree, parents, commit.author, commit.time, commit.message)
    return new.get(head, head)


def _write_commit(
    store: WritableStore, tree: str, parents: Sequence[str | None], author: Author, at: float, message: str
) -> str:
    signer, when = store.signer(), f"{max(int(at), 0)} +0000"
    headers = [f"tree {tree}", *(f"parent {parent}" for parent in dict.fromkeys(parents) if parent)]
    headers += [
        f"author {_identity(author)} {when}",
        f"committer {_identity(signer.committer if signer else author)} {when}",
    ]

    def encoded() -> bytes:
        return "\n".join([*headers, "", message]).encode(errors="replace")

    if signer:
        headers.append("gpgsig " + signer.sign(encoded()).replace("\n", "\n "))
    return store.add(Kind.COMMIT, encoded())


def _identity(person: Author) -> str:
    name, email = (_NOT_IN_IDENTITY.sub("", part).strip() for part in person)
    return f"{name or SERVICE.name} <{email}>"


def _is_signed_by(store: WritableStore, commit: str, signer: Signer) -> bool:
    headers = dict(_HEADER.findall(store.read(commit, Kind.COMMIT).decode(errors="replace").partition("\n\n")[0]))
    is_committer = headers.get("committer", "").startswith(_identity(signer.committer))
    return is_committer and signer.is_own(headers.get("gpgsig", ""))


def _fault(store: WritableStore, path: str, edit: Edit) -> str | None:
    """Why git cannot hold this edit, if so. Names outside UTF-8 are allowed, as in git, and so is any deletion."""
    if edit is None:
        return None
    if problem := path_problem(_UNDECODED_BYTE.sub("?", path)):
        return problem
    if isinstance(edit, bytes):
        return content_problem(path, edit)
    if edit.mode not in (FILE, EXECUTABLE, SYMLINK, SUBMODULE):
        return f"The path {shown(path)} has the mode {edit.mode:o}, which git does not store."
    if path.lower().endswith(".gitattributes"):
        return content_problem(path, store.blob(edit.oid)) if edit.is_file else f"{shown(path)} must be a plain file."
    return None


def _edit(store: WritableStore, tree: str, edits: Mapping[str, Edit], prefix: str, faults: dict[str, str]) -> str:
    here: dict[str, Edit] = {}
    below: dict[str, dict[str, Edit]] = defaultdict(dict)
    for path, edit in edits.items():
        name, slash, rest = path.partition("/")
        if slash:
            below[name][rest] = edit
        else:
            here[name] = edit
    rows, replacements = store.rows(tree), {}
    for name in here.keys() | below.keys():
        file, folder = entry_named(rows, name, folder=False), entry_named(rows, name, folder=True)
        if name in here:
            file = _entry(store, here[name], file)
        if name in below and (folder or any(edit is not None for edit in below[name].values())):
            folder = folder_entry(_edit(store, tree_id(folder), below[name], f"{prefix}{name}/", faults))
        if file and folder:
            faults[prefix + name] = f"The path {shown(prefix + name)} would be both a file and a folder; rename one."
        replacements[name] = file or folder
    return replace_entries(store, tree, replacements)


def _entry(store: WritableStore, edit: Edit, old: TreeEntry | None) -> TreeEntry | None:
    if isinstance(edit, bytes):
        return TreeEntry(EXECUTABLE if old and old.mode == EXECUTABLE else FILE, store.add_blob(edit))
    return edit

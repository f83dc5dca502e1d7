"""What to merge from: the tree of several common ancestors, and the work that a squash or a rebase has merged."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

from agentkeep.git import trees
from agentkeep.git.history import commits_between, merge_base, revisions
from agentkeep.git.merge.tree import Clash, Settled, choosing, merge_trees
from agentkeep.git.objects import Author, Commit, TreeEntry, WritableStore

MAX_SQUASH_CANDIDATES = 500
"""How many of a branch's newest commits, and of the source's that touch the same files, are compared."""

_as_git_does = choosing(lambda _: "ours")


def base_tree(store: WritableStore, ancestors: Iterable[str | None]) -> str:
    """One tree for several common ancestors: their merge, as in git's recursive strategy."""
    commits = [*dict.fromkeys(filter(None, ancestors))]
    tree = store.tree_of(next(iter(commits), None))
    for other in commits[1:]:
        older = store.tree_of(merge_base(store, commits[0], other))
        tree = merge_trees(store, older, tree, store.tree_of(other), _undecided).tree
    return tree


def squashed(
    store: WritableStore, heads: Sequence[str | None], source: str, known: Sequence[str | None], author: Author
) -> str | None:
    """The newest commit under `heads` whose changes some new commit of `source` holds, though not as an ancestor.

    Each new commit is tried, oldest first, since a later one may revert the work. What `known` reaches is neither new
    nor tried. `author` made the branch's commits.
    """
    candidates = commits_between(store, heads, [source, *known])[:MAX_SQUASH_CANDIDATES]
    touched = {change.path for commit in candidates for change in _own_changes(store, commit)}
    arrived = commits_between(store, [source], [*heads, *known])[::-1] if touched else []
    # A rebase copies every commit, and the last copy holds the work of them all.
    copies = {commit.oid for commit, after in pairwise(arrived) if commit.author == after.author == author}
    relevant = [
        commit
        for commit in arrived
        if commit.oid not in copies and (commit.author == author or any(revisions(store, [commit], touched)))
    ]
    search = _SquashSearch(store, candidates, source)
    for commit in relevant[-MAX_SQUASH_CANDIDATES:]:
        search.look_in(commit.tree)
    return search.found


class _SquashSearch:
    """Finds how much of a branch the source holds. `found` moves forward through `candidates`, given newest first."""

    def __init__(self, store: WritableStore, candidates: Sequence[Commit], source: str) -> None:
        self.found: str | None = None
        self._store, self._candidates = store, candidates
        self._forks: dict[str, str | None] = {}
        for commit in reversed(candidates):
            inherits = len(commit.parents) == 1 and commit.parents[0] in self._forks
            fork = self._forks[commit.parents[0]] if inherits else merge_base(store, commit.oid, source)
            self._forks[commit.oid] = fork
        self._base = cache(lambda fork, found: base_tree(store, [fork, found]))
        self._is_held = cache(lambda clash: _as_git_does(store, clash) == Settled(clash.theirs, False))

    def look_in(self, tree: str) -> None:
        """Take the newest commit whose changes `tree` holds, or an older one if it still holds what that one undid."""
        best = None
        for commit in self._candidates:
            base = self._base(self._forks[commit.oid], self.found)
            if self._holds(tree, base, commit.tree) and (best is None or self._holds(tree, best.tree, commit.tree)):
                best = commit
        if best:
            self.found, self._candidates = best.oid, self._candidates[: self._candidates.index(best)]

    def _holds(self, tree: str, old: str, new: str) -> bool:
        """Whether `old` and `new` differ, and merging that difference into `tree` would change nothing."""
        changes = trees.diff(self._store, old, new)
        clashes = (Clash(*change, self._file(tree, change.path)) for change in changes)
        return old != new and all(each.theirs != each.base and self._is_held(each) for each in clashes)

    def _file(self, tree: str, path: str) -> TreeEntry | None:
        entry = trees.lookup(self._store, tree, path)
        return None if entry and entry.is_folder else entry


def _own_changes(store: WritableStore, commit: Commit) -> Iterable[trees.TreeChange]:
    parents = store.parents(commit.oid)
    return trees.diff(store, store.tree_of(parents[0] if parents else None), commit.tree) if len(parents) < 2 else ()


def _undecided(store: WritableStore, clash: Clash) -> Settled:
    """Where two ancestors conflict, neither counts: the sides must then agree, or be chosen between."""
    settled = _as_git_does(store, clash)
    return Settled(clash.base, False) if settled.conflict else settled

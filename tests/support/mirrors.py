"""Using a mirror as a feature would, with nothing above it."""

from dataclasses import dataclass

from agentkeep.git import trees
from agentkeep.git.editing import add_commit, edit_tree
from agentkeep.git.merge.tree import merge_trees, saver_wins
from agentkeep.git.objects import SUBMODULE, Author
from agentkeep.hosts.repository import Repository
from agentkeep.mirror import overrides
from agentkeep.mirror.lock import exclusively
from agentkeep.mirror.push.job import push_repository
from agentkeep.mirror.record import MirrorKey, load_mirror, open_clone
from agentkeep.mirror.refresh import refresh
from agentkeep.mirror.transitions import advance
from agentkeep.rules.hosts import Credential
from agentkeep.stores.backend import Backend

AUTHOR = Author("scout", "scout@example.com")
HEAD = object()


def encoded(files):
    return {path: value.encode() if isinstance(value, str) else value for path, value in files.items()}


def files_in(store, tree):
    return {path: store.blob(entry.oid) for path, entry in trees.files(store, tree) if entry.mode != SUBMODULE}


@dataclass
class Branch:
    backend: Backend
    url: str
    name: str = "memory/notes"
    owner: str = "ada"
    credential: Credential | None = None

    @property
    def key(self):
        return MirrorKey(owner=self.owner, repository=Repository(url=self.url), branch=self.name)

    @property
    def overrides(self):
        return list(overrides.recorded(self.backend, self.mirror, rows=100))

    @property
    def mirror(self):
        return load_mirror(self.backend, self.key)

    @property
    def clone(self):
        return open_clone(self.backend, self.mirror)

    def refresh(self):
        return refresh(self.backend, self.key, self.credential)

    def files(self, commit=None):
        clone = self.clone
        return files_in(clone, clone.tree_of(commit or self.mirror.head))

    def prepare(self, mirror, files, base=HEAD):
        clone, base = open_clone(self.backend, mirror), mirror.head if base is HEAD else base
        ours = edit_tree(clone, clone.tree_of(base), encoded(files))
        tree = merge_trees(clone, clone.tree_of(base), ours, clone.tree_of(mirror.head), saver_wins("keep-both")).tree
        head = add_commit(clone, tree, [mirror.head], author=AUTHOR, message="Save", at=self.backend.clock.now())
        return advance(self.backend, mirror, clone, head, saved_by="scout", concurrent=base != mirror.head)

    def save(self, files, base=HEAD, **options):
        def attempt(mirror):
            return self.prepare(mirror, files, base).commit(self.backend).head

        return exclusively(self.backend, self.key, attempt, **options)

    def push(self):
        return push_repository(self.backend, self.key.repository.digest, lambda mirror: self.credential)

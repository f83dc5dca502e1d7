"""An agent whose workspace a test changes directly, and whose git routes it calls over HTTP."""

import stat
from dataclasses import replace

from agentkeep.agents import registry
from agentkeep.snapshots.entries import link
from agentkeep.stores.records import retrying
from agentkeep.workspace.draft import drafting
from agentkeep.workspace.service import Workspace
from tests.support.hostedrepo import REGULAR, SYMLINK
from tests.support.realgit import run_git


class SyncedAgent:
    def __init__(self, backend, api, name="scout"):
        self.backend = backend
        self.api = api.agent(name)
        self.record = registry.by_name(backend, name)
        self.branch = None

    @property
    def workspace(self):
        return Workspace(self.backend, self.record)

    def connect(self, repo, **settings):
        """Auto-sync is off unless asked for, so that nothing happens behind a test's back."""
        self.branch = self.api.put("/git", {"repo": repo.url, "auto_sync": False, **settings}).ok()["branch"]
        return self

    def save(self, files):
        """Make one snapshot. A value is text, bytes, `(git mode, content)`, or None to delete."""
        with drafting(self.workspace) as draft:
            entries = {path: value if value is None else _entry(draft, path, value) for path, value in files.items()}

            def attempt():
                edit = draft.edit()
                for path, entry in entries.items():
                    edit.put(path, entry) if entry else edit.remove(path)
                commit = edit.prepare("save")
                self.backend.table.transact(*commit.writes)
                commit.landed()

            retrying(self.backend.clock, attempt)

    def files(self, snapshot=None):
        """The content of every file, and the target of every link."""
        workspace = self.workspace
        tree = workspace.tree(workspace.at(snapshot))
        found = ((path, entry) for path, entry in tree.walk() if entry.kind != "folder")
        return {path: entry.target.encode() or tree.read(entry) for path, entry in found}

    def entry(self, path):
        workspace = self.workspace
        return workspace.tree(workspace.latest()).lookup(path)

    def status(self):
        return self.api.get("/git/status").ok()

    def sync(self):
        return self.api.post("/git/sync").ok()

    def pull(self):
        return self.api.post("/git/pull").ok()

    def stopped(self, verb="sync"):
        """The conflict that a sync or a pull meets."""
        return self.api.post(f"/git/{verb}").refused(409, "sync_conflict")["conflict"]

    def resolve(self, choice, **more):
        return self.api.post("/git/resolve", {"choice": choice, **more}).ok()


def require_review(backend, name, *globs):
    """Have the workspace divert these paths, with no repository to send the proposal to."""
    workspace = Workspace(backend, registry.by_name(backend, name))
    retrying(backend.clock, lambda: backend.table.transact(*workspace.reviewing(globs, "review")))


class Recording:
    """`backend` is the given one, with each call to a store noted in `calls` as `store.method`."""

    def __init__(self, backend):
        self.calls = []
        names = ("table", "objects", "queue", "secrets", "events")
        self.backend = replace(
            backend, **{name: _RecordingStore(name, getattr(backend, name), self.calls) for name in names}
        )

    @property
    def writes(self):
        verbs = ("transact", "put", "put_stream", "delete", "send", "publish")
        return [call for call in self.calls if call.partition(".")[2] in verbs]


class _RecordingStore:
    def __init__(self, name, store, calls):
        self._name, self._store, self._calls = name, store, calls

    def __getattr__(self, method):
        self._calls.append(f"{self._name}.{method}")
        return getattr(self._store, method)


def own(files):
    """Without the `.gitignore` that every sync keeps."""
    return {path: content for path, content in files.items() if path != ".gitignore"}


def left_out(answer):
    return [each["path"] for each in answer["left_out"]]


def every_object(repo):
    """The content of all of a repository's objects, reachable or not."""
    with repo.between_pushes:
        return run_git(repo.path, "cat-file", "--batch-all-objects", "--batch").stdout


def _entry(draft, path, value):
    mode, content = value if isinstance(value, tuple) else (REGULAR, value)
    if mode == SYMLINK:
        return link(content, draft.now_ns())
    return draft.file(path, [content.encode() if isinstance(content, str) else content], stat.S_IMODE(mode))

"""A bare repository on the test git host, as a person with the git binary sees and changes it."""

import io
import shlex
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.realgit import run_git

REGULAR, EXECUTABLE, SYMLINK, SUBMODULE = 0o100644, 0o100755, 0o120000, 0o160000


@dataclass(frozen=True)
class LoggedCommit:
    id: str
    parents: list[str]
    author: str  # "Name <address>"
    message: str


@dataclass(frozen=True)
class HostedRepo:
    """Its host holds `between_pushes` while it receives a push.

    A service pushes in the background. Without the lock, `git fsck` can see a ref before it sees the ref's objects,
    and a person's commit can overwrite a push that arrived after its parent was read.
    """

    name: str
    url: str
    path: Path
    between_pushes: threading.RLock = field(default_factory=threading.RLock, compare=False, repr=False)

    def git(self, *args) -> str:
        """Git's output, stripped. A failure fails the test."""
        with self.between_pushes:
            return run_git(self.path, *args).stdout.decode().strip()

    def head(self, branch="main") -> str | None:
        found = run_git(self.path, "rev-parse", "--quiet", "--verify", f"refs/heads/{branch}", check=False)
        return found.stdout.decode().strip() or None

    def branches(self) -> list[str]:
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()

    def files(self, branch="main") -> dict[str, bytes]:
        """The content of every file and symlink on a branch or in a commit."""
        blobs = {path: sha for path, mode, sha in self._entries(branch) if mode != SUBMODULE}
        wanted = "".join(f"{sha}\n" for sha in blobs.values()).encode()
        batch = io.BytesIO(run_git(self.path, "cat-file", "--batch=%(objectsize)", stdin=wanted).stdout)
        return {path: batch.read(int(batch.readline()) + 1)[:-1] for path in blobs}

    def modes(self, branch="main") -> dict[str, int]:
        return {path: mode for path, mode, _ in self._entries(branch)}

    def log(self, branch="main") -> list[LoggedCommit]:
        """Every commit of the branch, newest first."""
        listing = self.git("log", "-z", "--topo-order", "--format=%H%n%P%n%an <%ae>%n%B", branch, "--")
        rows = (entry.split("\n", 3) for entry in listing.split("\0") if entry)
        return [LoggedCommit(sha, parents.split(), author, text.strip()) for sha, parents, author, text in rows]

    def commit(self, branch, files, message="Edit by hand", orphan=False, parent=None) -> str:
        """Push as a person would, whatever `reject` says. A value is text, bytes, `(mode, content)`, or None to delete.

        A missing branch starts with no parent. `orphan` replaces the history by force, and `parent` rewinds it first.
        """
        with self.between_pushes:
            script = _commit_script(branch, None if orphan else parent or self.head(branch), message, files)
            return run_git(self.path, "fast-import", "--quiet", "--force", stdin=script).stdout.decode().strip()

    def merge(self, branch, how="squash", into="main", delete=False) -> str:
        """Press a pull request's "squash", "rebase" or "merge" button. Returns the new head; a conflict fails the test.

        `branch` may be a commit id. As on GitHub, a merge never fast-forwards, and a rebase always makes new commits.
        """
        with self.between_pushes:
            if how == "rebase":
                with self._checked_out(branch) as git:
                    git("rebase", "--force-rebase", self.head(into))
                    head = git("rev-parse", "HEAD")
            else:
                parents = {"squash": ["-p", into], "merge": ["-p", into, "-p", branch]}[how]
                tree = self.git("merge-tree", "--write-tree", into, branch)
                head = self.git("commit-tree", *parents, "-m", f"{how.title()} a pull request", tree)
            self.git("update-ref", f"refs/heads/{into}", head)
            if delete:
                self.delete_branch(branch)
            return head

    def revert(self, commit, branch="main") -> str:
        """Undo a commit, or what a merge commit brought in. Returns the new head; a conflict fails the test."""
        with self.between_pushes, self._checked_out(branch) as git:
            git("revert", "--no-edit", "--mainline", "1", commit)
            git("update-ref", f"refs/heads/{branch}", "HEAD")
            return self.head(branch)

    def delete_branch(self, branch) -> None:
        self.git("update-ref", "-d", f"refs/heads/{branch}")

    def fsck(self) -> None:
        """Fail the test unless `git fsck --strict` accepts every object."""
        self.git("fsck", "--strict", "--full", "--no-dangling")

    def reject(self, reason, branch=None, hook="pre-receive") -> None:
        """Refuse pushes to one branch or to all. A `pre-receive` hook refuses the whole push; `update`, that ref."""
        pattern = shlex.quote(f"refs/heads/{branch}") if branch else "*"
        check = f'case "$ref" in {pattern}) printf "%s\\n" {shlex.quote(reason)} >&2; exit 1;; esac'
        body = {"pre-receive": f"while read old new ref; do {check}; done", "update": f'ref="$1"; {check}'}[hook]
        script = self.path / "hooks" / hook
        script.parent.mkdir(exist_ok=True)
        with self.between_pushes:
            script.write_text(f"#!/bin/sh\n{body}\n")
            script.chmod(0o755)

    def accept(self) -> None:
        with self.between_pushes:
            for script in self.path.glob("hooks/*"):
                script.unlink()

    @contextmanager
    def _checked_out(self, commit):
        """Yields a function that runs git in a work tree at that commit."""
        with TemporaryDirectory() as folder:
            self.git("worktree", "add", "--detach", folder, commit)
            try:
                yield lambda *args: run_git(folder, *args).stdout.decode().strip()
            finally:
                self.git("worktree", "remove", "--force", folder)

    def _entries(self, branch):
        for entry in run_git(self.path, "ls-tree", "-r", "-z", branch).stdout.split(b"\0")[:-1]:
            mode, _, sha, path = entry.decode(errors="surrogateescape").replace("\t", " ", 1).split(" ", 3)
            yield path, int(mode, 8), sha


def _commit_script(branch, parent, message, files):
    committer = f"Person <person@example.com> {int(time.time())} +0000"
    parts = [
        f"commit refs/heads/{branch}\nmark :1\ncommitter {committer}\n".encode(),
        _data(f"{message}\n"),
        f"from {parent}\n".encode() if parent else b"",
        *(_file_command(path, value) for path, value in files.items()),
        b"\nget-mark :1\n",
    ]
    return b"".join(parts)


def _data(content):
    content = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(content), content)


def _file_command(path, value):
    quoted = b'"%s"' % b"".join(b"\\%03o" % byte for byte in path.encode(errors="surrogateescape"))
    if value is None:
        return b"D %s\n" % quoted
    mode, content = value if isinstance(value, tuple) else (REGULAR, value)
    if mode == SUBMODULE:
        return b"M %o %s %s\n" % (mode, content.encode(), quoted)
    return b"M %o inline %s\n%s" % (mode, quoted, _data(content))

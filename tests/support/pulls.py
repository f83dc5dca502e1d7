"""A pull request on the stand-in for GitHub, which follows its branch in a real repository."""

from tests.support.hostedrepo import HostedRepo


class HostedPull:
    """It follows its branch only while it is open. Deleting the branch closes it, even if the branch is made again.

    Git appends to a branch's reflog if there is one, and unlinks it with the branch. So a second link to that file
    tells later whether the branch was deleted, and where it stood then.
    """

    def __init__(self, repo: HostedRepo, number, branch, base, title, body):
        self.repo, self.number, self.branch, self.base, self.title, self.body = repo, number, branch, base, title, body
        self.url = f"{repo.url.removesuffix('.git')}/pull/{number}"
        self._reflog, self._link = repo.path / "logs/refs/heads" / branch, repo.path / f"pull-{number}.log"
        with repo.between_pushes:
            self._state, self._head = "open", repo.head(branch)
            self._reflog.parent.mkdir(parents=True, exist_ok=True)
            self._reflog.touch()
            self._link.hardlink_to(self._reflog)

    @property
    def state(self) -> str:
        """One of "open", "closed" and "merged"."""
        self._follow()
        return self._state

    @property
    def head(self) -> str:
        self._follow()
        return self._head

    def files(self) -> list[str]:
        """The paths that it lists as changed."""
        return self.repo.git("diff", "--name-only", "--no-renames", f"{self.base}...{self.head}").splitlines()

    def close(self, delete=False) -> None:
        with self.repo.between_pushes:
            assert self.state == "open", self.state
            self._state = "closed"
            if delete:
                self.repo.delete_branch(self.branch)

    def merge(self, how="squash", delete=False) -> str:
        """Returns the new head of its base."""
        with self.repo.between_pushes:
            assert self.state == "open", self.state
            merged = self.repo.merge(self.branch, how, self.base, delete)
            self._state = "merged"
            return merged

    def document(self):
        """As the API lists it."""
        state, repo = self.state, {"full_name": self.repo.name}
        return {
            "number": self.number,
            "html_url": self.url,
            "title": self.title,
            "body": self.body,
            "state": "open" if state == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if state == "merged" else None,
            "head": {"ref": self.branch, "sha": self._head, "repo": repo},
            "base": {"ref": self.base, "repo": repo},
        }

    def _follow(self):
        with self.repo.between_pushes:
            if self._state != "open":
                return
            seen = self._head
            moves = (line.split()[1] for line in reversed(self._link.read_text().splitlines()))
            self._head = next((commit for commit in moves if commit.strip("0")), seen)
            if not self.repo.head(self.base):
                self._state = "closed"
            elif not self.repo.git("rev-list", "-1", f"{self.base}..{self._head}", "--"):
                # Its commits were pushed to the base by hand, or else the branch was reset to the base.
                own_commits = self.repo.git("rev-list", "--first-parent", self.base, "--")
                self._state = "closed" if self._head != seen and self._head in own_commits else "merged"
            elif not (self._reflog.exists() and self._reflog.samefile(self._link)):
                self._state = "closed"

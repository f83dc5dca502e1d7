"""A repository on Gitea, as the people who own it use it: through Gitea's API, and with a clone."""

import secrets
from urllib.parse import quote

from tests.gitea.server import BOT, ORGANISATION, PERSON, Gitea
from tests.support.folders import write
from tests.support.realgit import run_git
from tests.support.work import eventually


class TeamRepo:
    """A private repository with one commit on `main`. The bot may push to it."""

    def __init__(self, gitea: Gitea, clone, files):
        self.gitea, self._clone = gitea, clone
        asked = {"name": f"agents-{secrets.token_hex(4)}", "private": True, "default_branch": "main"}
        made = gitea.request("POST", f"/orgs/{ORGANISATION}/repos", asked).ok()
        self.name = made["full_name"]
        self.call("PUT", f"/collaborators/{BOT}", {"permission": "write"})
        clone.mkdir()
        self.git("init")
        self.git("config", "http.extraHeader", f"Authorization: token {gitea.tokens[PERSON]}")
        self.git("remote", "add", "origin", made["clone_url"])
        self._push(files, "main")
        eventually(lambda: not self.call("GET", "")["empty"])

    def call(self, method, path, data=None):
        return self.gitea.request(method, f"/repos/{self.name}{path}", data).ok()

    def git(self, *arguments) -> str:
        trust = {"GIT_SSL_CAINFO": str(self.gitea.certificate)}
        return run_git(self._clone, *arguments, env=trust).stdout.decode()

    def heads(self) -> dict[str, str]:
        rows = (line.split("\trefs/heads/") for line in self.git("ls-remote", "--heads", "origin").splitlines())
        return {branch: commit for commit, branch in rows}

    def texts(self, branch="main") -> dict[str, str]:
        """Without the `.gitignore` that every sync keeps."""
        self._check_out(branch)
        return {path: (self._clone / path).read_text() for path in self.git("ls-files").split() if path != ".gitignore"}

    def commit(self, files, branch="main") -> None:
        """Push to a branch, which starts from `main` if it is new. A value is text, or None to delete."""
        self._check_out(branch if branch in self.heads() else "main")
        self._push(files, branch)

    def revert(self, commit) -> None:
        self._check_out("main")
        self.git("revert", "--no-edit", "--mainline", "1", commit)
        self.git("push", "origin", "HEAD:refs/heads/main")

    def protect(self, pattern) -> None:
        """Refuse every push to these branches. Pull requests can still be merged."""
        self.call("POST", "/branch_protections", {"rule_name": pattern, "enable_push": False})

    def delete_branch(self, branch) -> None:
        self.call("DELETE", f"/branches/{quote(branch)}")

    def open(self, branch) -> "Pull":
        return Pull(self, self.call("POST", "/pulls", {"head": branch, "base": "main", "title": "The agent's work"}))

    def pulls(self, state="open") -> list["Pull"]:
        """Oldest first."""
        return [Pull(self, found) for found in self.call("GET", f"/pulls?state={state}&sort=oldest")]

    def _check_out(self, branch):
        self.git("fetch", "origin", branch)
        self.git("checkout", "--detach", "FETCH_HEAD")

    def _push(self, files, branch):
        write(self._clone, files)
        self.git("add", "--all")
        self.git("commit", "--message", "Edit by hand")
        self.git("push", "origin", f"HEAD:refs/heads/{branch}")


class Pull:
    """Gitea updates a pull request in the background, so each method first waits until it has its branch's head."""

    def __init__(self, repo: TeamRepo, document):
        self._repo, self._path = repo, f"/pulls/{document['number']}"
        self.number, self.url, self.branch = document["number"], document["html_url"], document["head"]["ref"]

    def files(self) -> list[str]:
        self._caught_up()
        return sorted(each["filename"] for each in self._repo.call("GET", f"{self._path}/files"))

    def commits(self) -> list[str]:
        """Their subjects, newest first."""
        self._caught_up()
        return [each["commit"]["message"].splitlines()[0] for each in self._repo.call("GET", f"{self._path}/commits")]

    def merge(self, how="squash", delete=False) -> str:
        """Press "squash", "rebase" or "merge". Returns the new head of `main`."""
        asked = {"Do": how, "delete_branch_after_merge": delete, "head_commit_id": self._caught_up()}

        def answered():
            reply = self._repo.gitea.request("POST", f"/repos/{self._repo.name}{self._path}/merge", asked)
            return None if b"try again later" in reply.body else reply

        eventually(answered, 30).ok()
        heads = self._repo.heads()
        assert (self.branch not in heads) == delete
        return heads["main"]

    def close(self) -> None:
        self._caught_up()
        self._repo.call("PATCH", self._path, {"state": "closed"})

    def _caught_up(self):
        def head():
            listed = self._repo.git("ls-remote", "origin", f"refs/heads/{self.branch}", f"refs/pull/{self.number}/head")
            commits = listed.split()[::2]
            return len(commits) == 2 and commits[0] == commits[1] and commits[0]

        return eventually(head, 30)

"""An agent whose instructions need review, and the person who reviews them."""

from tests.support.synced import SyncedAgent

SKILL = ".claude/skills/triage/SKILL.md"
APPROVED = {"CLAUDE.md": "Be brief.\n", SKILL: "Sort.\n"}


class ReviewedAgent(SyncedAgent):
    """It is in step with `repo`, whose main branch holds just what is `APPROVED`."""

    def __init__(self, backend, api, repo):
        super().__init__(backend, api)
        self._repo = repo
        repo.commit("main", APPROVED, orphan=True)
        self.connect(repo, review_paths=["CLAUDE.md", ".claude/skills/**"]).sync()
        self.review_branch = f"{self.branch}-review"

    def waiting(self):
        return self.api.get("/workspace").ok()["review"]["waiting"]

    def proposal(self):
        """Sync, and give the text of every file on the review branch."""
        self.sync()
        return {path: content.decode() for path, content in self._repo.files(self.review_branch).items()}

    def merge(self, amendments=None):
        self.sync()
        if amendments:
            self._repo.commit(self.review_branch, amendments)
        self._repo.merge(self.review_branch, delete=True)
        self.pull()

    def reject(self):
        self.sync()
        self._repo.delete_branch(self.review_branch)
        self.pull()

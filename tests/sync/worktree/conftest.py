import pytest

from tests.support.realgit import run_git


class Checkout:
    """A folder in which real git says what it would do with the same files."""

    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "--quiet")

    def git(self, *args, **options):
        return run_git(self.path, *args, **options).stdout

    def write(self, files):
        for path, content in files.items():
            (self.path / path).parent.mkdir(parents=True, exist_ok=True)
            (self.path / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def add(self, files):
        """Write the files, and return all that the index holds after `git add`."""
        self.write(files)
        self.git("add", "--all")
        return {path: self.git("cat-file", "blob", f":{path}") for path in self._tracked()}

    def check_out(self, repo, branch="main"):
        """The files of a fresh checkout of a branch."""
        with repo.between_pushes:
            self.git("fetch", "--quiet", repo.path, branch)
        self.git("checkout", "--quiet", "--force", "FETCH_HEAD")
        return {path: (self.path / path).read_bytes() for path in self._tracked()}

    def _tracked(self):
        return self.git("ls-files", "-z").decode().split("\0")[:-1]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")

"""Signing keys from real ssh-keygen, and real git's verdict on what they signed."""

import shlex
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

NAME, EMAIL = "Acme agents", "bot@example.com"


def keygen(*arguments, stdin=None) -> str:
    command = ["ssh-keygen", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, check=True).stdout


class KeyPair:
    """`options` are ssh-keygen's. `body` is what `PUT /api/signing-key` takes."""

    def __init__(self, kind="ed25519", *options, passphrase=""):
        with TemporaryDirectory() as folder:
            path = Path(folder, "key")
            keygen("-q", "-t", kind, *options, "-N", passphrase, "-C", "", "-f", path)
            self.private, self.public = path.read_text(), path.with_suffix(".pub").read_text().strip()
        self.body = {"private_key": self.private, "name": NAME, "email": EMAIL}

    def trusted_by(self, repo):
        """Have git in that repository trust this key, and no other."""
        signers = repo.path / "allowed-signers"
        signers.write_text(f"{EMAIL} {self.public}\n")
        repo.git("config", "gpg.ssh.allowedSignersFile", signers)
        return self

    def required_by(self, repo):
        """Have the repository refuse, in GitHub's words, a push with any new commit that this key has not signed."""
        self.trusted_by(repo)
        said = shlex.quote("Commits must have verified signatures.")
        hook = repo.path / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(
            '#!/bin/sh\nwhile read old new ref; do for commit in $(git rev-list "$new" --not --all 2>/dev/null); do\n'
            f'git verify-commit "$commit" 2>/dev/null || {{ echo {said} >&2; exit 1; }}\ndone; done\n'
        )
        hook.chmod(0o755)
        return self


def verified(repo, *revisions) -> list[str]:
    """The subjects of the commits that no person made, newest first. Git must verify each, and find our committer."""
    rows = [line.split("\t") for line in repo.git("log", "--format=%H\t%an\t%cn <%ce>\t%s", *revisions).splitlines()]
    ours = [row for row in rows if row[1] != "Person"]
    repo.git("verify-commit", *(row[0] for row in ours))
    assert {row[2] for row in ours} == {f"{NAME} <{EMAIL}>"}
    return [row[3] for row in ours]

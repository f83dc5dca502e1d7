"""The git binary, blind to the configuration of whoever runs the tests."""

import os
import subprocess

_CONFIG = {
    "core.fsync": "none",
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "gc.auto": "0",
    "http.receivepack": "true",
    "init.defaultBranch": "main",
    "maintenance.auto": "false",
    "receive.autogc": "false",
    "receive.fsckObjects": "true",
    "uploadpack.allowFilter": "true",
}

GIT_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_AUTHOR_NAME": "Person",
    "GIT_AUTHOR_EMAIL": "person@example.com",
    "GIT_COMMITTER_NAME": "Person",
    "GIT_COMMITTER_EMAIL": "person@example.com",
    "GIT_CONFIG_COUNT": str(len(_CONFIG)),
    **{f"GIT_CONFIG_KEY_{index}": key for index, key in enumerate(_CONFIG)},
    **{f"GIT_CONFIG_VALUE_{index}": value for index, value in enumerate(_CONFIG.values())},
}


def run_git(directory, *args, stdin=b"", env=None, check=True) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(
        ["git", *map(str, args)],
        cwd=directory,
        input=stdin,
        env=GIT_ENVIRONMENT | (env or {}),
        capture_output=True,
        timeout=120,
    )
    assert not (check and done.returncode), f"git {args} failed: {(done.stderr + done.stdout).decode(errors='replace')}"
    return done

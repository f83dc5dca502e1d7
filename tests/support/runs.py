"""`agentkeep run` with a shell script as the agent, and what that leaves behind."""

from contextlib import contextmanager


class Runs:
    """Scripts start in the first mount. The agent is `scout`, and its repository is on a real git host."""

    def __init__(self, command, repo, root):
        self.command, self.repo, self.root = command, repo, root
        self.mount = root / "repo-memory-default"

    def __call__(self, script, *options, **expected):
        return self.command(*self.arguments(script, *options), **expected)

    def json(self, script, *options, **expected):
        return self.command.json(*self.arguments(script, *options), **expected)

    @contextmanager
    def started(self, script, *options):
        """A run whose script has printed its first line."""
        with self.command.started(*self.arguments(script, *options)) as process:
            assert process.stdout.readline(), process.stderr.read()
            yield process

    def arguments(self, script, *options):
        usual = ["--agent", "scout", "--repo", self.repo.url, "--mount-root", self.root]
        return ["run", *usual, *options, "--", "sh", "-c", f'cd "$AGENTKEEP_MEMORY_DIR" || exit 99\n{script}']

    def workflow(self, setting, name="flow.md"):
        (self.command.folder / name).write_text(f"---\ntools:\n  repo-memory: {setting}\n---\n")
        return name

    def stored(self, branch="memory/default"):
        """The memory's files as git has them."""
        files = self.repo.files(branch) if self.repo.head(branch) else {}
        return {path.removeprefix(f"{branch}/"): content.decode() for path, content in files.items()}

    def held(self, **environ):
        return self.command.json("memory", "held", "list", **environ)["held"]

    def aside(self):
        """The files that were moved out of the mount."""
        folders = list(self.root.glob("*.aside-*"))
        return {str(path.relative_to(each)) for each in folders for path in each.rglob("*") if not path.is_dir()}

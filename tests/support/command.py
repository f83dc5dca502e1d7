"""The real `agentkeep` command, in a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


class Command:
    def __init__(self, folder, **environ):
        self.folder = folder
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environ = {name: value for name, value in os.environ.items() if name != "CI"} | {"PATH": path} | environ

    def __call__(self, *arguments, exits=0, stdin="", **environ):
        """Run it to its end, and check its exit code."""
        done = subprocess.run(
            **self._options(arguments, environ), input=stdin, capture_output=True, timeout=180, check=False
        )
        assert done.returncode == exits, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        """Run it with `--json`, and return the one value that it prints."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        return json.loads(self(*arguments[:end], "--json", *arguments[end:], **options).stdout)

    @contextmanager
    def started(self, *arguments, **environ):
        """Leave it running for the length of the block."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(**self._options(arguments, environ), **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def serving(self, *arguments, **environ):
        """`agentkeep serve` on a free port. Yields the process, and what it printed."""
        with self.started("serve", "--port", "0", "--json", *arguments, **environ) as process:
            printed = ""
            while not printed.endswith("}\n"):
                line = process.stdout.readline()
                assert line, process.stderr.read()
                printed += line
            yield process, json.loads(printed)

    def _options(self, arguments, environ):
        command = [sys.executable, "-m", "agentkeep", *map(str, arguments)]
        return {"args": command, "cwd": self.folder, "env": self.environ | environ, "text": True}

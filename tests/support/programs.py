"""Real programs at work in a home folder. Each loop is bounded, and ends early once a file named `stop` appears."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager

from tests.support.work import eventually

_GIT = "git -c user.name=a -c user.email=a@example.test -c maintenance.auto=false"

LOG = """
    exec 3>>"$1"
    for line in $(seq 1 100000); do [ -e "$STOP" ] && break; echo "$2$line" >&3; sleep 0.02; done
"""
CLONE = f"""
    mkdir -p "$1" && cd "$1" && git init -q -b main .
    for n in $(seq 1 10000); do
        [ -e "$STOP" ] && break
        mkdir -p d$((n % 5)) && echo $n > d$((n % 5))/f$n && git add -A && {_GIT} commit -qm $n
        [ $((n % 4)) = 0 ] && git branch -q topic/$n
        [ $((n % $2)) = 0 ] && git gc -q --prune=now
    done; true
"""
DATABASE = """
    database = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=30)
    database.execute(f"PRAGMA journal_mode = {sys.argv[2]}")
    database.execute("PRAGMA synchronous = OFF")
    database.execute("CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, body BLOB)")
    for _ in turns(0.01):
        database.execute("INSERT INTO rows (body) VALUES (randomblob(500)), (?)", [sys.argv[3]])
    database.close()
"""
COUNTER = """
    with open(sys.argv[1], "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        for number in turns(0.01):
            mapped[:8] = b"%08d" % number
"""
STORE = """
    os.makedirs(sys.argv[1], exist_ok=True)
    os.chdir(sys.argv[1])
    os.makedirs(sys.argv[2], exist_ok=True)
    for number in turns(0.001):
        Path(f"{sys.argv[2]}/{number}.table").write_text(f"{number}\\n" * 1000)
        Path("MANIFEST.new").write_text(f"{sys.argv[2]}/{number}.table")
        os.rename("MANIFEST.new", "MANIFEST")
        Path(f"{sys.argv[2]}/{number - 1}.table").unlink(missing_ok=True)
"""
_PYTHON = """
import mmap, os, random, sqlite3, sys, time
from pathlib import Path

def turns(pause):
    chance = random.Random(os.environ["SEED"])
    for number in range(1, int(120 / pause)):
        if os.path.exists(os.environ["STOP"]):
            return
        yield number
        time.sleep(chance.uniform(0, 2 * pause))
"""


class Programs:
    """Starts programs in folders. `stop` ends them all in good order, and leaving the block kills what is left."""

    def __init__(self, scratch, environ, seed=0):
        self._stop = scratch / "stop"
        self._environ = environ | {"STOP": str(self._stop), "SEED": str(seed)}
        self._running = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.touch()
        for process in self._running:
            process.kill()
            process.wait()

    def shell(self, folder, script, *arguments):
        self._start(folder, ["sh", "-c", script, "sh", *arguments])

    def python(self, folder, script, *arguments):
        self._start(folder, [sys.executable, "-c", _PYTHON + textwrap.dedent(script), *arguments])

    def stop(self):
        self._stop.touch()
        assert [process.wait(60) for process in self._running] == [0] * len(self._running)

    def _start(self, folder, command):
        self._running.append(subprocess.Popen(command, cwd=folder, env=self._environ))


@contextmanager
def interpreter(folder):
    """Another process, which runs each line of Python that it is told. It exits at the end of the block."""
    script = "import mmap, os, sqlite3, sys\nfor line in sys.stdin:\n    exec(line)\n    print(flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder, **pipes) as process:

        def tell(line):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline(), "the program died"

        yield tell


def snapshots_pass(workspace, count):
    """Wait until so many more snapshots have been made."""

    def latest():
        return int((workspace.status()["snapshot"] or {"id": 0})["id"])

    for wanted in range(latest() + 1, latest() + count + 1):
        eventually(lambda wanted=wanted: latest() >= wanted)


def assert_sound(clone):
    """Git finds nothing missing, and can carry on."""
    assert [path for path in (clone / ".git").rglob("*") if path.name.endswith(".lock")] == []
    for command in ("fsck --strict --no-dangling", "log --oneline --all", "commit -q --allow-empty -m next"):
        done = subprocess.run([*_GIT.split(), *command.split()], cwd=clone, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"git {command}: {done.stdout}{done.stderr}"

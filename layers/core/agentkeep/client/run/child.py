"""Running the command so that it behaves as if nothing stood between it and whoever started the run."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Self

EXIT_CANNOT_EXECUTE = 126
EXIT_NOT_FOUND = 127
EXIT_SIGNAL_BASE = 128

_STOPPING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_PASSED_ON = (*_STOPPING, signal.SIGUSR1, signal.SIGUSR2)
_TYPED = (signal.SIGINT, signal.SIGQUIT)
# Its input is the command's pid, then a line when all is over. It ends without that line only if this process dies.
_WATCH = "trap '' HUP INT QUIT TERM USR1 USR2; read pid; read _ || kill -9 ${pid:+$pid -$pid} 0"


class Supervisor:
    """Within its block signals go to the command. After the command, the first one is put off so that the save can end.

    With a terminal the command shares this process's group, so that it can read the terminal and job control works.
    Without one it is in a group apart, and a signal reaches whatever it started too.
    """

    def __init__(self) -> None:
        self._handlers = ExitStack()
        self._child: int | None = None
        self._on_terminal = False
        self._unsent: list[int] = []
        self._ended = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _PASSED_ON:
                if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup, which the command inherits
                    self._handlers.callback(signal.signal, number, signal.signal(number, self._receive))
        return self

    def __exit__(self, *_: object) -> None:
        self._handlers.close()

    def run(
        self, command: Sequence[str], environ: Mapping[str, str], notify: Callable[[str], None], *, quiet: bool
    ) -> int:
        """The command's exit code, as a shell would give it. `quiet` sends its output to standard error."""
        self._on_terminal = _foreground_group() is not None
        with _watcher() as watcher:
            group = None if self._on_terminal else watcher.pid if watcher else 0
            try:
                child = subprocess.Popen(
                    command, env=environ, stdout=sys.stderr if quiet else None, process_group=group
                )
            except OSError as error:
                self._ended = True
                missing = isinstance(error, FileNotFoundError)
                notify(f"Cannot run {command[0]!r}: {'command not found' if missing else error.strerror}.")
                return EXIT_NOT_FOUND if missing else EXIT_CANNOT_EXECUTE
            if watcher and watcher.stdin:
                with suppress(BrokenPipeError):  # a quick command has signalled its whole group
                    watcher.stdin.write(b"%d\n" % child.pid)
            self._child = child.pid
            while self._unsent:
                self._pass_on(child.pid, self._unsent.pop(0))
            code = child.wait()
            self._child, self._ended = None, True
        return EXIT_SIGNAL_BASE - code if code < 0 else code

    def _receive(self, number: int, _: FrameType | None) -> None:
        if self._child is None:
            if self._ended and number in _STOPPING and number in self._unsent:
                raise SystemExit(EXIT_SIGNAL_BASE + number)
            self._unsent.append(number)
        elif number not in _TYPED or _foreground_group() != os.getpgrp():  # else the terminal has sent it already
            self._pass_on(self._child, number)

    def _pass_on(self, child: int, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(child if self._on_terminal else -os.getpgid(child), number)


def _foreground_group() -> int | None:
    """None if this process has no terminal."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None


@contextmanager
def _watcher() -> Iterator[subprocess.Popen[bytes] | None]:
    """Passes on even SIGKILL, so that no orphan writes into a mount that the next run has claimed.

    It leads the group that the command joins, so there is no moment at which the command runs unwatched.
    """
    try:
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
            process_group=0,
        )
    except OSError:  # an image with no shell
        watcher = None
    yield watcher
    if watcher:
        watcher.communicate(b"\n\n")

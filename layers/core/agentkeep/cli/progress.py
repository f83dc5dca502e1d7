"""Showing how a long transfer is going. A short one shows nothing, and pays for nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from agentkeep.cli.output import note, size

_QUIET_SECONDS = 1
_LOG_SECONDS = 5

Update = Callable[[int, int], None]


@contextmanager
def transfer(doing: str) -> Iterator[Update]:
    """Yields a function to tell the bytes done and the bytes to do. A terminal gets a bar, and a log gets lines."""
    due = time.monotonic() + _QUIET_SECONDS
    bar: Update | None = None

    with ExitStack() as stack:

        def update(done: int, total: int) -> None:
            nonlocal due, bar
            if (now := time.monotonic()) < due:
                return
            if sys.stderr.isatty():
                bar = bar or stack.enter_context(_bar(doing))
                bar(done, total)
                due = now + 0.1
            else:
                note(f"{doing}: {size(done)} of {size(total)}")
                due = now + _LOG_SECONDS

        yield update


@contextmanager
def _bar(doing: str) -> Iterator[Update]:
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
    with progress.Progress(doing, *columns, console=Console(stderr=True), transient=True) as shown:
        task = shown.add_task(doing)
        yield lambda done, total: shown.update(task, completed=done, total=total)

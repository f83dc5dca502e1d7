"""Run the benchmarks, and print their results as Markdown tables."""

import argparse
import os
import platform
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import memory, startup, tick, workspace
from benchmarks.measure import HEADINGS, Row, print_headings, print_row

TIMED: dict[str, Callable[[Path, bool], Iterator[Row]]] = {
    "save": memory.saving,
    "run": memory.whole_run,
    "writers": memory.many_writers,
    "history": memory.long_history,
    "workspace": workspace.snapshots,
    "import": startup.importing,
    "tick": tick.ticking,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TIMED)}; by default all")
    parser.add_argument("--quick", action="store_true", help="leave out the runs at ten times the size")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*TIMED}:
        parser.error(f"there is no benchmark named {', '.join(sorted(unknown))}")
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", SAM_CLI_TELEMETRY="0")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print_headings(HEADINGS)
    for name in arguments.names or TIMED:
        with tempfile.TemporaryDirectory(prefix="agentkeep-bench-") as folder:
            for row in TIMED[name](Path(folder), not arguments.quick):
                print_row(row.cells)


main()

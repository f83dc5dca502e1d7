"""How long the `api` function takes to import, beside its three libraries alone."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, median, process

LIBRARIES = "import boto3, aws_lambda_powertools; from pydantic import BaseModel"
FUNCTION = Path(__file__).parent.parent / "functions" / "api"


def importing(folder: Path, tenfold: bool) -> Iterator[Row]:
    (module,) = (path.stem for path in FUNCTION.glob("*.py"))
    programs = (f"import {module}", LIBRARIES)
    rounds = [[process([sys.executable, "-c", each], {}, FUNCTION) for each in programs] for _ in range(11)]
    ours, peer = (median(each[side] for each in rounds) for side in (0, 1))
    ratio = ours.seconds / peer.seconds
    yield Row(
        "Importing the `api` handler", ours, peer, "1.5 times as long", ratio <= 1.5, f"{ratio:.2f} times as long"
    )

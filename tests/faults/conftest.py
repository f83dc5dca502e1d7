import os
import random
import tempfile
from pathlib import Path

import pytest

from tests.faults.trials import Lab
from tests.support.githost import GitHost

_IN_MEMORY = "/dev/shm"  # Thousands of worlds are made, and waiting for fsync would show nothing.


@pytest.fixture
def lab(request):
    seed, long = request.config.getoption("--faults-seed"), request.config.getoption("--faults") == "long"
    with (
        tempfile.TemporaryDirectory(dir=_IN_MEMORY if os.access(_IN_MEMORY, os.W_OK) else None) as folder,
        GitHost(Path(folder, "host")) as host,
    ):
        yield Lab(Path(folder), host, seed, long, random.Random(f"{seed} {request.node.name}"))

"""Flushing files and folders to the disk. It is apart from the local backend, which the Lambda layer leaves out."""

import os
from pathlib import Path


def fsync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

"""An import guard that says which extra to install when a vendor's package is absent."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def requires_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This adapter needs a current {extra} package ({error}). Run: pip install 'agentkeep[{extra}]'",
            name=error.name,
        ) from error

"""The temporary folder, where fetches, merges and archives keep what does not fit in memory."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from agentkeep.errors import Unavailable


@contextmanager
def scratch_errors() -> Iterator[None]:
    """Report a lack of room as an outage, which is retried, rather than as a fault of agentkeep's own."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise Unavailable(
            f"The service cannot write a temporary file: {error.strerror}. Free some space on its disk, or set TMPDIR.",
            code="disk_full",
        ) from error

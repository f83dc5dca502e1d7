"""Run by a release: serve the home that is named, with no workers, until standard input ends."""

import sys
from pathlib import Path

from agentkeep.api.routes import operations
from agentkeep.local.service import Service, open_backend
from agentkeep.local.workers import Workers

if __name__ == "__main__":
    home, admin_token = sys.argv[1:]
    Workers.start = lambda self: None
    operations.WAIT_SECONDS = 0
    service = Service(open_backend("local", Path(home), {}, admin_token), embedded=True)
    print(service.url, flush=True)
    sys.stdin.read()
    service.close()

"""Repo memory in the Python client.

Paths are relative to the mount. File content is `bytes`, and None stands for a file that is deleted.
"""

from agentkeep.client.memory.handle import Memory as Memory
from agentkeep.client.memory.held import HeldChanges as HeldChanges
from agentkeep.client.memory.results import Checkout as Checkout
from agentkeep.client.memory.results import Commit as Commit
from agentkeep.client.memory.results import Diff as Diff
from agentkeep.client.memory.results import Found as Found
from agentkeep.client.memory.results import HeldInfo as HeldInfo
from agentkeep.client.memory.results import HeldWithFiles as HeldWithFiles
from agentkeep.client.memory.results import Listed as Listed
from agentkeep.client.memory.results import Match as Match
from agentkeep.client.memory.results import Override as Override
from agentkeep.client.memory.results import Push as Push
from agentkeep.client.memory.results import PushState as PushState
from agentkeep.client.memory.results import Retried as Retried
from agentkeep.client.memory.results import Saved as Saved
from agentkeep.client.memory.results import Status as Status
from agentkeep.client.memory.wire import Files as Files
from agentkeep.client.memory.wire import decode_file as decode_file
from agentkeep.client.memory.wire import decode_files as decode_files
from agentkeep.client.memory.wire import encode_file as encode_file
from agentkeep.client.memory.wire import encode_files as encode_files

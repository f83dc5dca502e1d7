"""Repo memory in the Python client.

Paths are relative to the mount. File content is `bytes`, and None stands for a file that is deleted.
"""

from agentkeep.client.memory.handle import Memory
from agentkeep.client.memory.held import HeldChanges
from agentkeep.client.memory.results import (
    Checkout,
    Commit,
    Diff,
    Found,
    HeldInfo,
    HeldWithFiles,
    Listed,
    Match,
    Override,
    Push,
    PushState,
    Retried,
    Saved,
    Status,
)
from agentkeep.client.memory.wire import Files, decode_file, decode_files, encode_file, encode_files

__all__ = [
    "Checkout",
    "Commit",
    "Diff",
    "Files",
    "Found",
    "HeldChanges",
    "HeldInfo",
    "HeldWithFiles",
    "Listed",
    "Match",
    "Memory",
    "Override",
    "Push",
    "PushState",
    "Retried",
    "Saved",
    "Status",
    "decode_file",
    "decode_files",
    "encode_file",
    "encode_files",
]

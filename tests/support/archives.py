"""Making and reading tars with `tarfile`, and looking at an agent's `data/`."""

import io
import tarfile
from typing import NamedTuple

from agentkeep.agents import registry
from agentkeep.workspace.service import Workspace


class Link(NamedTuple):
    target: str
    type: bytes = tarfile.SYMTYPE


def tar_of(members, mode="w", **options):
    """`members` maps names to bytes, a `Link`, or None for a folder. A list of pairs may repeat a name."""
    made = io.BytesIO()
    with tarfile.open(fileobj=made, mode=mode, **options) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            info = tarfile.TarInfo(name)
            if content is None:
                info.type = tarfile.DIRTYPE
            elif isinstance(content, Link):
                info.linkname, info.type = content
            else:
                info.size = len(content)
            archive.addfile(info, io.BytesIO(content) if info.size else None)
    return made.getvalue()


def members_of(tar):
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        return {
            info.name: archive.extractfile(info).read()
            if info.isfile()
            else Link(info.linkname)
            if info.issym()
            else None
            for info in archive
        }


def workspace_of(backend, name="scout"):
    return Workspace(backend, registry.by_name(backend, name))


def files_of(backend, name="scout"):
    """The files and links of the latest snapshot."""
    workspace = workspace_of(backend, name)
    tree = workspace.tree(workspace.latest())
    return {
        path: tree.read(entry) if entry.kind == "file" else Link(entry.target)
        for path, entry in tree.walk()
        if entry.kind != "folder"
    }

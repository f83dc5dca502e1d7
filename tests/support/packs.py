"""Packs in memory, for tests of the snapshot format."""

from agentkeep.snapshots import content
from agentkeep.snapshots.blobs import pack_id
from agentkeep.snapshots.editor import Editor
from agentkeep.snapshots.listings import Listings
from agentkeep.snapshots.packer import Packer
from agentkeep.snapshots.placement import Placement
from agentkeep.snapshots.reader import BlobReader
from agentkeep.snapshots.tree import EMPTY_ROOT, Tree


class MemoryPacks:
    def __init__(self):
        self.objects = {}
        self.fetches = []

    @property
    def size(self):
        return sum(map(len, self.objects.values()))

    def locate(self, packs):
        return {pack: Placement(pack) for pack in packs}

    def fetch(self, holder, start, length):
        self.fetches.append((holder, start, length))
        return self.objects[holder][start : start + length] if holder in self.objects else None

    def packer(self):
        lease = f"{len(self.objects):016x}"
        return Packer(lease, lambda number, data: lambda: self.objects.update({pack_id(lease, number): data}))

    def tree(self, root=EMPTY_ROOT):
        """A tree with nothing cached."""
        return Tree(Listings(BlobReader(self)), root)

    def edited(self, tree, changes):
        """`changes` maps a path to bytes, to an entry, or to None to remove it."""
        editor, packer = Editor(tree, now_ns=1), self.packer()
        for path, new in changes.items():
            if isinstance(new, bytes):
                if earlier := tree.lookup(path):
                    packer.reuse(ref for ref, _ in content.file_blobs(tree.listings.reader, earlier))
                new = content.write_file(packer, [new], 0o644, 1)
            if new is None:
                editor.remove(path)
            else:
                editor.put(path, new)
        root = editor.write(packer)
        packer.flush()
        packer.close()
        return self.tree(root)

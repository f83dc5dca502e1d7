"""Importing an archive, sent in the request or uploaded."""

import io

from agentkeep.client import data
from tests.faults.scenarios.workspace import OnWorkspace, noise
from tests.support.archives import tar_of


class Import(OnWorkspace):
    files = {"data/a.txt": noise("a"), "data/b/c.txt": "c\n"}  # noqa: RUF012
    snapshots = 2

    def arrange(self, client):
        super().arrange(client)
        client.agent("scout").workspace.write("data/old.txt", b"old\n")
        self.archive = tar_of({path: text.encode() for path, text in self.files.items()})

    def act(self, agent):
        self.imported = agent.data.import_from(io.BytesIO(self.archive), mode="replace", key="the-import")

    def check(self, agent):
        super().check(agent)
        assert (self.imported["removed"], self.imported["made_snapshot"]) == (["data/old.txt"], True)


class UploadedImport(Import):
    """S3's event starts it."""

    def arrange(self, client):
        super().arrange(client)
        self.world.patch(data, "MAX_INLINE_BYTES", 0)

"""The workspace: a folder through the real client, single files, and clean-up."""

import random

from agentkeep.workspace.cleanup import clean
from agentkeep.workspace.leases import CLEANUP_AFTER_SECONDS
from tests.faults.trials import Scenario
from tests.support.archives import files_of, workspace_of
from tests.support.folders import texts, write


def noise(name, size=4000):
    """Text that neither compresses to nothing nor shares a chunk with any other."""
    return random.Random(name).randbytes(size // 2).hex()


class OnWorkspace(Scenario):
    """`files` and `snapshots` are what the workspace must have in the end, the rival's write aside."""

    files: dict
    snapshots: int | None

    def rival(self, client):
        """A write, and a clean-up that takes whatever it believes to be dead."""
        workspace = client.agent("scout").workspace
        workspace.write("rival.txt", b"rival\n")
        clean(workspace_of(self.world.backend))

    def check(self, agent):
        expected = self.files | ({"rival.txt": "rival\n"} if self.rivalled else {})
        assert {path: content.decode() for path, content in files_of(self.world.backend).items()} == expected
        assert self.snapshots is None or int(agent.workspace.snapshots()[0]["id"]) == self.snapshots + self.rivalled
        assert agent.workspace.verify().damaged == {}
        assert agent.info()["storage_bytes"] == agent.workspace.status()["stored_bytes"]


class Snapshot(OnWorkspace):
    """The folder edits, adds and deletes, and its edit must be merged with one made elsewhere."""

    files = {"notes.md": "ONE\n\n\ntwo\n\n\nTHREE\n", "keep.txt": "keep\n", "new/data.txt": noise("new")}  # noqa: RUF012
    snapshots = 3

    def arrange(self, client):
        super().arrange(client)
        workspace, self.folder = client.agent("scout").workspace, self.world.folder / "folder"
        workspace.save(write(self.folder, {"notes.md": "one\n\n\ntwo\n\n\nthree\n", "keep.txt": "keep\n", "old": "x"}))
        workspace.write("notes.md", b"one\n\n\ntwo\n\n\nTHREE\n")
        write(self.folder, {"notes.md": "ONE\n\n\ntwo\n\n\nthree\n", "old": None, "new/data.txt": noise("new")})

    def act(self, agent):
        agent.workspace.save(self.folder)


class SnapshotThenSecondThoughts(OnWorkspace):
    """The agent works on, whether or not its save was heard of: it reverts, deletes and appends."""

    files = {"setting": "off\n", "log.txt": "1\n2\n3\n"}  # noqa: RUF012
    snapshots = None

    def arrange(self, client):
        super().arrange(client)
        self.folder = self.world.folder / "folder"
        client.agent("scout").workspace.save(write(self.folder, {"setting": "off\n", "log.txt": "1\n"}))
        self.edits = [{"setting": "on\n", "draft": "x", "log.txt": "1\n2\n"}, self.files | {"draft": None}]

    def act(self, agent):
        while self.edits:
            write(self.folder, self.edits[0])
            del self.edits[0]
            agent.workspace.save(self.folder)
        agent.workspace.save(self.folder)


class EqualRows(OnWorkspace):
    """Both sides append the same row. However often the save is tried, the log has it twice."""

    files = {"log.jsonl": "0\n1\n1\n"}  # noqa: RUF012
    snapshots = 3

    def arrange(self, client):
        super().arrange(client)
        workspace, self.folder = client.agent("scout").workspace, self.world.folder / "folder"
        workspace.save(write(self.folder, {"log.jsonl": "0\n"}))
        workspace.write("log.jsonl", b"0\n1\n")
        write(self.folder, {"log.jsonl": "0\n1\n"})

    def act(self, agent):
        if waiting := agent.workspace.save(self.folder).waiting:
            raise OSError(waiting)

    def check(self, agent):
        super().check(agent)
        assert texts(self.folder) == self.files


class Restore(OnWorkspace):
    """A restore that was cut off must not make the next save delete or revert anything."""

    files = {"a.txt": "new\n", "b/c.txt": noise("c"), "d.txt": "d\n"}  # noqa: RUF012
    snapshots = 4

    def arrange(self, client):
        super().arrange(client)
        workspace, self.folder = client.agent("scout").workspace, self.world.folder / "folder"
        workspace.save(write(self.folder, {"a.txt": "old\n", "d.txt": "d\n", "gone.txt": "gone\n"}))
        workspace.write("a.txt", b"new\n")
        workspace.write("b/c.txt", noise("c").encode())
        workspace.delete("gone.txt")

    def act(self, agent):
        if failed := agent.workspace.restore(self.folder).failed:
            raise OSError(failed)
        agent.workspace.save(self.folder)

    def check(self, agent):
        super().check(agent)
        assert texts(self.folder).items() >= self.files.items()
        assert "gone.txt" not in texts(self.folder)


class FilesRoute(OnWorkspace):
    """Both requests would be refused if they were done a second time."""

    files = {"a.txt": "a\n"}  # noqa: RUF012
    snapshots = 3

    def arrange(self, client):
        super().arrange(client)
        client.agent("scout").workspace.write("old.txt", b"old\n")

    def act(self, agent):
        send, route = agent.client.transport.send, f"{agent.path}/files"
        send("PUT", route, b"a\n", query={"path": "a.txt"}, headers={"If-None-Match": "*"}, key="the-write")
        send("DELETE", route, query={"path": "old.txt"}, key="the-deletion")


class CleanUp(OnWorkspace):
    """Snapshots expire, one pack dies, and another is half dead and so is copied."""

    settings = {"snapshots_kept": 1, "snapshot_days": 0}  # noqa: RUF012
    files = {"keep.txt": noise("keep"), "churn.txt": noise("third")}  # noqa: RUF012
    snapshots = 3

    def arrange(self, client):
        super().arrange(client)
        workspace = client.agent("scout").workspace
        workspace.save(write(self.world.folder / "folder", {"keep.txt": noise("keep"), "churn.txt": noise("first")}))
        for name in ("second", "third"):
            workspace.write("churn.txt", noise(name).encode())
        self.stored_before = workspace.status()["stored_bytes"]

    def act(self, agent):
        self.world.wait(CLEANUP_AFTER_SECONDS + 1)

    def check(self, agent):
        assert len(agent.workspace.snapshots()) == 1
        assert agent.workspace.status()["stored_bytes"] < self.stored_before * 0.6
        super().check(agent)

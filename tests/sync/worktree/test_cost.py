import pytest

from agentkeep.agents.receipts import Receipt
from agentkeep.sync.binding import find_binding
from agentkeep.sync.engine.plan import SyncOptions
from agentkeep.sync.engine.run import SyncRun
from tests.support.synced import Recording, left_out
from tests.support.texts import lfs_pointer


@pytest.mark.local_only
def test_attributes_pointers_and_clones_add_nothing_to_a_sync_with_nothing_to_do(agent, repo, backend):
    def object_requests():
        watched, binding = Recording(backend), find_binding(backend, agent.record.id)
        SyncRun(watched.backend, agent.record, binding, SyncOptions(commit=True)).run(Receipt(backend))
        return [call for call in watched.calls if call.startswith("objects")]

    agent.sync()
    plain = object_requests()
    repo.commit("main", {".gitattributes": "* text=auto\n*.pdf filter=lfs\n", "a.pdf": lfs_pointer(b"a")})
    agent.save({"notes/a.md": "a\r\n", "docs/b.pdf": "raw", "app/.git/config": '[remote "a"]\nurl=b', "app/a": "a"})
    assert left_out(agent.sync()) == ["app", "docs/b.pdf"]

    assert object_requests() == plain
    assert left_out(agent.status()) == ["app", "docs/b.pdf"]

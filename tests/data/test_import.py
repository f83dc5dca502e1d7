"""What an import does to the workspace, and that it happens once."""

import hashlib
import io
import sqlite3
import tarfile
from contextlib import closing
from urllib.parse import urljoin

import pytest
import urllib3

from agentkeep.agents import operations, registry
from agentkeep.agents.receipts import Receipt
from agentkeep.jobs import runner
from agentkeep.jobs.handlers import handle_upload
from agentkeep.stores.table import DUE_SHARDS
from agentkeep.stores.work import Due
from agentkeep.workspace.data import incoming
from tests.support.archives import Link, files_of, tar_of, workspace_of
from tests.support.work import eventually, settle

TAR = tar_of({"data/a": b"new", "data/sub/b": b"new"})


def archives(backend):
    return [each.key for prefix in ("uploads/", "scratch/imports/") for each in backend.objects.scan(prefix)]


def test_an_import_merges_and_makes_one_snapshot(scout, backend):
    scout.post("/data/import", tar_of({"data/a": b"old", "data/kept": b"old"})).ok()
    tar = tar_of({"data/a": b"new", "data/sub/b": b"new", "notes.md": b"no"})
    assert scout.post("/data/import", tar).ok() == {
        "agent_name": "scout",
        "mode": "merge",
        "snapshot": "2",
        "made_snapshot": True,
        "restored": ["data/a", "data/sub/b"],
        "skipped": ["notes.md"],
        "removed": [],
        "reasons": {"notes.md": "outside data/"},
        "warnings": [],
        "proposed": [],
        "bytes_received": len(tar),
    }
    assert files_of(backend) == {"data/a": b"new", "data/kept": b"old", "data/sub/b": b"new"}
    assert not scout.post("/data/import", tar).ok()["made_snapshot"]
    eventually(lambda: not archives(backend))


def test_replace_removes_the_rest_of_data_and_nothing_else(scout, backend):
    scout.put("/files", b"stays", path="notes.md").ok()
    scout.post("/data/import", tar_of({"data/a/x": b"1", "data/sub": b"2", "data/old/deep/y": b"3"})).ok()
    assert scout.post("/data/import", TAR, mode="replace").ok()["removed"] == [
        "data/a/x",
        "data/old/deep/y",
        "data/sub",
    ]
    assert files_of(backend) == {"notes.md": b"stays", "data/a": b"new", "data/sub/b": b"new"}
    workspace = workspace_of(backend)
    assert workspace.tree(workspace.latest()).lookup("data/old") is None


@pytest.mark.local_only
@pytest.mark.parametrize("there", [{"data/a/x": b"1"}, {"data/sub": b"1"}, {"data/sub": Link(".")}])
def test_a_merge_never_deletes_to_make_room(scout, backend, there):
    scout.post("/data/import", tar_of(there)).ok()
    assert "--mode replace" in scout.post("/data/import", TAR).refused(409, "import_clash")["detail"]
    assert files_of(backend) == there


@pytest.mark.local_only
def test_a_link_cannot_lead_out_by_way_of_one_that_is_there(scout):
    scout.post("/data/import", tar_of({"data/sub/top": Link("..")})).ok()
    scout.post("/data/import", tar_of({"data/x": Link("sub/top/../.env")})).refused(422, "unsafe_link")


@pytest.mark.local_only
def test_the_tar_may_be_a_form_field_and_a_retry_may_use_another_boundary(scout, backend):
    def post(fields, cut=None):
        body, kind = urllib3.encode_multipart_formdata(fields)
        return scout.post("/data/import", body[:cut], headers={"Content-Type": kind}, key="k")

    post({"file": ("a.tar", TAR)}).refused(400)
    post({"tarball": ("a.tar", TAR), "mode": "replace"}).refused(400)
    post({"tarball": ("a.tar", TAR)}, cut=-50).refused(400)
    assert post({"tarball": ("a.tar", TAR)}).ok()["bytes_received"] == len(TAR)
    assert post({"tarball": ("a.tar", TAR)}).headers["X-Idempotent-Replay"] == "true"


def test_a_key_imports_once_and_a_refusal_does_not_use_it_up(scout, backend):
    scout.post("/data/import", TAR[:1024], key="k").refused(422, "corrupt_archive")
    first = scout.post("/data/import", TAR, key="k").ok()
    scout.put("/files", b"later", path="data/a").ok()
    again = scout.post("/data/import", TAR, key="k")
    assert (again.ok(), again.headers["X-Idempotent-Replay"]) == (first, "true")
    assert files_of(backend)["data/a"] == b"later"
    scout.post("/data/import", TAR, key="k", mode="replace").refused(422, "idempotency_key_reused")


def test_an_export_that_is_cut_at_a_member_boundary_or_has_a_byte_changed_changes_nothing(api, scout, backend):
    scout.post("/data/import", TAR).ok()
    tar, other = scout.post("/data/export").body, api.agent("other")
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        boundaries = [*(member.offset for member in archive if member.offset), len(tar) - 1024]
    for cut in boundaries:
        other.post("/data/import", tar[:cut]).refused(422, "corrupt_archive")
    other.post("/data/import", tar.replace(b"new", b"now", 1)).refused(422, "manifest_mismatch")
    workspace = workspace_of(backend, "other")
    assert workspace.latest() is None
    assert not workspace.store.sizes()
    assert not archives(backend)


def database(path, rows):
    """A database's files, as they are while it is open with its rows still in the log."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript("PRAGMA journal_mode=wal; CREATE TABLE t (n)")
        connection.executemany("INSERT INTO t VALUES (?)", [(n,) for n in range(rows)])
        return {suffix: path.with_name(path.name + suffix).read_bytes() for suffix in ("", "-wal", "-shm")}


@pytest.mark.parametrize("name", ["a.db", "state"])
def test_a_database_without_its_log_removes_the_old_log(scout, backend, tmp_path, name):
    old = database(tmp_path / "old", 1)
    scout.post("/data/import", tar_of({f"data/{name}{suffix}": content for suffix, content in old.items()})).ok()
    database(tmp_path / "new", 2)
    result = scout.post("/data/import", tar_of({f"data/{name}": (tmp_path / "new").read_bytes()})).ok()
    assert result["removed"] == [f"data/{name}-shm", f"data/{name}-wal"]
    assert list(files_of(backend)) == [f"data/{name}"]


@pytest.mark.local_only
def test_a_database_with_its_log_keeps_the_rows_in_it(scout, client, tmp_path):
    live = database(tmp_path / "live", 7)
    scout.post("/data/import", tar_of({"data/a.db": live[""], "data/a.db-wal": live["-wal"]})).ok()
    client.agent("scout").workspace.restore(tmp_path / "home")
    with closing(sqlite3.connect(tmp_path / "home/data/a.db")) as restored:
        assert restored.execute("SELECT count(*) FROM t").fetchone() == (7,)


@pytest.mark.local_only
def test_a_log_is_not_put_beside_a_database_that_it_was_not_written_for(scout, tmp_path):
    scout.post("/data/import", tar_of({"data/state": database(tmp_path / "a", 1)[""], "data/my": b"text"})).ok()
    result = scout.post("/data/import", tar_of({"data/state-wal": b"log", "data/my-journal": b"diary"})).ok()
    assert (result["skipped"], result["restored"]) == (["data/state-wal"], ["data/my-journal"])


class Died(Exception):
    pass


def run_due_jobs(backend):
    for shard in range(DUE_SHARDS):
        for row in list(backend.table.due(shard, backend.clock.now())):
            runner.run(backend, Due.from_row(row).job.message().body)


@pytest.mark.parametrize("landed", [False, True])
def test_when_the_worker_dies_a_retry_with_the_same_key_completes_once(scout, backend, clock, monkeypatch, landed):
    commit, deaths = Receipt.commit, []

    def dying(receipt, result, *writes, **options):
        if deaths or not hasattr(result, "restored"):
            return commit(receipt, result, *writes, **options)
        deaths.append(commit(receipt, result, *writes) if landed else None)
        raise Died

    monkeypatch.setattr(Receipt, "commit", dying)
    monkeypatch.setattr("agentkeep.api.routes.operations.WAIT_SECONDS", 0)
    assert scout.post("/data/import", TAR, key="k").status == 202
    eventually(lambda: deaths)
    clock.advance(120)
    run_due_jobs(backend)
    assert eventually(lambda: scout.post("/data/import", TAR, key="k").ok().get("restored")) == ["data/a", "data/sub/b"]
    assert [snapshot.id for snapshot in workspace_of(backend).snapshots()] == ["1"]
    clock.advance(120)
    run_due_jobs(backend)
    assert not archives(backend)


def expect(backend):
    """An import that waits for its upload, with no service running. Returns the operation's id and the object's key."""
    agent = registry.create(backend, Receipt(backend), name="scout", owner="admin").agent
    operation = incoming.expect(backend, Receipt(backend), agent, "admin", len(TAR), None, "merge").operation
    return operation, incoming.UPLOAD_PREFIX + operation


def event(backend, key):
    handle_upload(backend, {"Records": [{"s3": {"object": {"key": key}}}]})


def test_an_upload_is_imported_once_however_often_its_event_comes(backend):
    operation, key = expect(backend)
    backend.objects.put(key, TAR)
    for _ in range(2):
        event(backend, key)
        event(backend, key)
        run_due_jobs(backend)
        assert (operations.get(backend, operation).status, operations.get(backend, operation).attempts) == (
            "succeeded",
            1,
        )
        assert not archives(backend)
        backend.objects.put(key, TAR)  # the URL is still good


def test_an_upload_is_imported_when_its_event_is_lost(backend, clock):
    operation, key = expect(backend)
    clock.advance(61)
    run_due_jobs(backend)
    assert operations.get(backend, operation).status == "pending"
    backend.objects.put(key, TAR)
    clock.advance(61)
    run_due_jobs(backend)
    run_due_jobs(backend)
    assert files_of(backend) == {"data/a": b"new", "data/sub/b": b"new"}


@pytest.mark.local_only
def test_an_upload_that_never_comes_ends_its_operation(backend, clock):
    operation, _ = expect(backend)
    clock.advance(incoming.UPLOAD_SECONDS + 1)
    run_due_jobs(backend)
    assert operations.get(backend, operation).error["code"] == "upload_missing"


def test_a_presigned_upload_is_replayed_and_after_a_failure_its_key_starts_anew(api, scout, backend, clock):
    def upload():
        started = scout.post("/data/uploads", archive, key="k").ok()
        assert scout.post("/data/uploads", archive, key="k").ok()["operation"] == started["operation"]
        return started

    def finish(started):
        put = urllib3.request("PUT", urljoin(api.url, started["url"]), body=TAR, headers=started["headers"])
        assert put.status == 200
        for _ in range(2):
            clock.advance(61)
            settle(backend)
        return api.get(f"/api/operations/{started['operation']}").ok()

    archive = {"size": len(TAR), "sha256": hashlib.sha256(TAR).hexdigest()}
    started = upload()
    scout.post("/suspend").ok()
    assert finish(started)["error"]["code"] == "agent_suspended"
    scout.post("/resume").ok()
    scout.post("/data/uploads", archive, key="k").refused(409, "start_again")
    assert finish(upload())["result"]["restored"] == ["data/a", "data/sub/b"]
    assert upload()["url"] is None
    scout.post("/data/uploads", {"size": (5 << 30) + 1}).refused(413, "archive_too_large")

import base64
import hashlib
import io
import json
import random
import subprocess
import tarfile

import pytest

from agentkeep.api.routes import data as routes
from agentkeep.snapshots.entries import folder, link
from agentkeep.workspace.draft import drafting
from tests.support.archives import Link, files_of, members_of, tar_of, workspace_of


def put(agent, files):
    for path, content in files.items():
        agent.put("/files", content, path=path).ok()


def put_links(backend, links):
    with drafting(workspace_of(backend)) as draft:
        edit = draft.edit()
        for path, target in links.items():
            edit.put(path, link(target, 0))
        commit = edit.prepare("save")
        backend.table.transact(*commit.writes)
        commit.landed()


def manifest_of(reply):
    return json.loads(members_of(reply.body)["manifest.json"])


def test_an_export_is_a_plain_tar_of_data_with_the_manifest_first(scout):
    put(scout, {"data/a.db": b"rows", "data/sets/b.csv": b"1,2", "notes.md": b"no", "database/c": b"no"})
    put(scout, {"template.yaml": b"data_paths:\n  - data/*.db\n"})
    reply = scout.post("/data/export")
    assert reply.headers["Content-Type"] == "application/x-tar"
    assert reply.body.startswith(b"manifest.json\0")
    assert list(members_of(reply.body)) == ["manifest.json", "data/a.db", "data/sets", "data/sets/b.csv"]
    manifest = manifest_of(reply)
    assert manifest.pop("exported_at").endswith("Z")
    assert manifest == {
        "format_version": 1,
        "agent_name": "scout",
        "snapshot": "5",
        "data_root": "data/",
        "data_paths": ["data/*.db"],
        "skipped": [],
        "warnings": [],
        "files": [
            {"path": "data/a.db", "size": 4, "sha256": hashlib.sha256(b"rows").hexdigest()},
            {"path": "data/sets/b.csv", "size": 3, "sha256": hashlib.sha256(b"1,2").hexdigest()},
        ],
    }


def test_a_large_export_is_a_presigned_download_in_every_format(scout):
    content = random.Random(1).randbytes(4_500_000)
    put(scout, {"data/a.bin": content[:3_000_000], "data/b.bin": content[3_000_000:]})
    linked = scout.post("/data/export", format="link").ok()
    tar = scout.get(f"/data/exports/{linked['id']}", format="tar").body
    assert (len(tar), hashlib.sha256(tar).hexdigest()) == (linked["size_bytes"], linked["sha256"])
    assert members_of(scout.post("/data/export").body)["data/b.bin"] == content[3_000_000:]
    encoded = scout.post("/data/export", format="base64").ok()
    assert (encoded["agent_name"], encoded["format"]) == ("scout", "base64")
    assert encoded["filename"].endswith(".tar")
    assert len(base64.b64decode(encoded["tar_base64"])) == encoded["size_bytes"]


@pytest.mark.local_only
def test_too_much_for_base64_is_refused_with_a_link(scout, monkeypatch):
    monkeypatch.setattr(routes, "MAX_BASE64_BYTES", 1000)
    put(scout, {"data/a": b"a"})
    assert scout.post("/data/export", format="base64").refused(413)["url"]


@pytest.mark.local_only
def test_an_export_is_only_its_own_agents_and_can_be_discarded(api, scout, backend):
    put(scout, {"data/a": b"a"})
    path = f"/data/exports/{scout.post('/data/export', format='link').ok()['id']}"
    api.agent("other").get(path).refused(404, "export_not_found")
    scout.delete(path).ok()
    scout.get(path).refused(404, "export_not_found")
    assert not list(backend.objects.scan("scratch/exports/"))


@pytest.mark.local_only
def test_an_earlier_snapshot_can_be_exported(scout):
    put(scout, {"data/a": b"old"})
    put(scout, {"data/a": b"new"})
    assert members_of(scout.post("/data/export", snapshot="1").body)["data/a"] == b"old"
    scout.post("/data/export", snapshot="9").refused(404, "snapshot_not_found")


@pytest.mark.local_only
def test_no_data_and_a_bad_template_are_warnings(scout):
    put(scout, {"template.yaml": b"data_paths: 7\n"})
    warnings = manifest_of(scout.post("/data/export"))["warnings"]
    assert "must be a list" in warnings[0]
    assert "no files under data/" in warnings[1]


@pytest.mark.local_only
def test_a_data_folder_that_is_a_link_does_not_pass_for_an_empty_one(scout, backend):
    put_links(backend, {"data": "/mnt/volume"})
    scout.post("/data/export").refused(409, "not_a_folder")


@pytest.mark.local_only
def test_links_that_an_import_would_refuse_are_left_out_and_named(api, scout, backend):
    put(scout, {"data/a": b"a"})
    put_links(backend, {"data/in": "a", "data/out": "/usr/bin/python", "data/via": "out"})
    reply = scout.post("/data/export")
    assert manifest_of(reply)["skipped"] == ["data/out", "data/via"]
    assert api.agent("other").post("/data/import", reply.body).ok()["restored"] == ["data/a", "data/in"]


@pytest.mark.local_only
@pytest.mark.settings(archive_limit_bytes=20_000)
def test_what_could_not_be_imported_is_not_exported(scout):
    put(scout, {"data/a": bytes(19_000)})
    assert scout.post("/data/export").refused(413, "archive_too_large")["limit"] == 20_000


def test_any_name_survives_export_import_and_gnu_tar(api, scout, backend, tmp_path):
    files = {
        "data/caf\u00e9": b"composed",
        "data/cafe\u0301": b"decomposed",
        "data/caf\udce9": b"latin-1",
        "data/caf\ufffde9": b"looks quoted",
        f"data/{'d' * 200}/{'f' * 255}": b"long",
        "data/line\nbreak \\ =": b"",
        "data/manifest.json": b"not ours",
        "data/link": Link(f"{'d' * 200}/{'f' * 255}"),
    }
    scout.post("/data/import", tar_of(files | {"data/empty": None})).ok()
    put(scout, mine := {"data/._link": b"mine", "data/.DS_Store": b"mine", "data/__MACOSX/x": b"mine"})
    tar = scout.post("/data/export").body
    result = api.agent("other").post("/data/import", tar).ok()
    assert (result["skipped"], result["warnings"]) == ([], [])
    assert files_of(backend, "other") == files | mine
    unpacked = subprocess.run(["tar", "-xf", "-", "-C", tmp_path], input=tar, capture_output=True, check=True)
    assert b"checksum" not in unpacked.stderr
    assert (tmp_path / "data/link").read_bytes() == b"long"
    assert (tmp_path / "data/caf\udce9").read_bytes() == b"latin-1"
    assert (tmp_path / "data/empty").is_dir()


@pytest.mark.parametrize(("path", "body"), [("export", None), ("import", b"x"), ("uploads", {"size": 1})])
@pytest.mark.local_only
def test_only_the_owner_and_an_admin_move_data_and_only_of_a_running_agent(api, path, body):
    owner = api.as_role("user", "ada").agent("scout")
    for role in ("agent", "viewer"):
        api.as_role(role, agent="scout").under("scout").post(f"/data/{path}", body).refused(403)
    api.as_role("user", "bob").under("scout").post(f"/data/{path}", body).refused(404)
    owner.post("/suspend").ok()
    owner.post(f"/data/{path}", body).refused(409, "agent_suspended")


@pytest.mark.local_only
def test_a_private_data_folder_keeps_its_mode(scout, backend):
    with drafting(workspace_of(backend)) as draft:
        edit = draft.edit()
        edit.put("data", folder(0o700))
        commit = edit.prepare("save")
        backend.table.transact(*commit.writes)
        commit.landed()
    with tarfile.open(fileobj=io.BytesIO(scout.post("/data/export").body)) as archive:
        assert archive.getmember("data").mode == 0o700

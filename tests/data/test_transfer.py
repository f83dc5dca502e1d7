"""The client and the commands."""

import io
import random
import signal
import socket
import stat
from contextlib import contextmanager

import pytest

from agentkeep.errors import Corrupt, Invalid, Unavailable
from agentkeep.jobs.handlers import handle_upload
from agentkeep.stores.local import LocalObjects
from tests.support.archives import files_of, members_of, tar_of

LARGE = {"data/a.bin": random.Random(1).randbytes(4_500_000)}


def test_a_large_archive_travels_by_presigned_url_with_progress(client, backend, tmp_path):
    stages = {}

    def progress(stage, done, total):
        stages[stage] = (done, total)
        if stage == "Importing" and not isinstance(
            backend.objects, LocalObjects
        ):  # the stand-in for S3 sends no events
            keys = [each.key for each in backend.objects.scan("uploads/")]
            handle_upload(backend, {"Records": [{"s3": {"object": {"key": key}}} for key in keys]})

    client.create_agent("scout")
    data, tar = client.agent("scout").data, tar_of(LARGE)
    result = data.import_from(io.BytesIO(tar), key="k", progress=progress)
    assert (files_of(backend), stages["Uploading"]) == (LARGE, (len(tar), len(tar)))
    assert data.import_from(io.BytesIO(tar), key="k") == result
    exported = data.export(tmp_path / "out.tar", progress=progress)
    assert members_of((tmp_path / "out.tar").read_bytes())["data/a.bin"] == LARGE["data/a.bin"]
    assert stages["Downloading"] == (exported["size_bytes"], exported["size_bytes"])
    assert stat.S_IMODE((tmp_path / "out.tar").stat().st_mode) == 0o600
    assert not [*backend.objects.scan("uploads/"), *backend.objects.scan("scratch/exports/")]


@pytest.fixture
def line(client, monkeypatch):
    """Makes each download pass through `fault`, which is given its pieces."""
    client.create_agent("scout")
    client.agent("scout").data.import_from(io.BytesIO(tar_of(LARGE)))
    stream = client.transport.stream

    def install(fault):
        @contextmanager
        def faulty(url, headers):
            with stream(url, headers) as response:
                pieces = response.stream
                response.stream = lambda size: fault(pieces(size))
                yield response

        monkeypatch.setattr(client.transport, "stream", faulty)

    return install


@pytest.mark.local_only
def test_a_download_goes_on_after_a_cut(client, line, tmp_path):
    def cut_after_one(pieces):
        yield next(pieces)
        raise Unavailable("cut")

    line(cut_after_one)
    client.agent("scout").data.export(tmp_path / "out.tar")
    assert members_of((tmp_path / "out.tar").read_bytes())["data/a.bin"] == LARGE["data/a.bin"]


def always_cut(pieces):
    raise Unavailable("cut")


@pytest.mark.local_only
@pytest.mark.parametrize(("fault", "error"), [(always_cut, Unavailable), (lambda pieces: [next(pieces)], Corrupt)])
def test_a_failed_export_leaves_the_earlier_file_and_nothing_else(client, line, tmp_path, fault, error):
    (folder := tmp_path / "backups").mkdir()
    (folder / "out.tar").write_bytes(b"earlier")
    line(fault)
    with pytest.raises(error):
        client.agent("scout").data.export(folder / "out.tar")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"out.tar": b"earlier"}


def test_an_export_that_is_terminated_leaves_no_file(embedded, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        service = {"AGENTKEEP_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "AGENTKEEP_TOKEN": "any"}
        command = ("data", "export", folder / "out.tar", "--agent", "scout")
        with embedded.started(*command, **service) as export, silent.accept()[0]:
            assert len(list(folder.iterdir())) == 1
            export.terminate()
            assert export.wait(30) == 128 + signal.SIGTERM

    assert list(folder.iterdir()) == []


@pytest.mark.local_only
def test_a_folder_in_place_of_a_file_is_a_clear_error(client, tmp_path):
    with pytest.raises(Invalid, match="Pack it first"):
        client.agent("scout").data.import_(tmp_path)
    with pytest.raises(Invalid, match="Name a file"):
        client.agent("scout").data.export(tmp_path)


@pytest.mark.slow
@pytest.mark.local_only
def test_the_commands_move_data_from_one_instance_to_another(command, embedded, api, backend, tmp_path):
    (tmp_path / "in.tgz").write_bytes(tar_of(LARGE | {"notes.md": b""}, "w:gz"))
    embedded("agent", "create", "old")
    printed = embedded("data", "import", "in.tgz", "--agent", "old").stdout
    assert printed == "Skipped notes.md (outside data/)\nImported 1 file, as snapshot 1.\n"
    assert embedded.json("data", "export", "out.tar", "--agent", "old")["file_count"] == 1
    api.agent("scout").put("/files", b"gone", path="data/b").ok()
    assert command.json("data", "import", "out.tar", "--agent", "scout", "--mode", "replace")["removed"] == ["data/b"]
    assert files_of(backend) == LARGE
    refused = command.json("data", "import", "-", "--agent", "scout", stdin="text", exits=65)
    assert refused["code"] == "not_a_tar"

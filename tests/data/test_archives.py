"""What people bring, and what is refused. The backend makes no difference to this, so only one is used."""

import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from agentkeep.agents import registry
from agentkeep.agents.receipts import Receipt
from agentkeep.errors import AgentkeepError, Refused, TooLarge
from agentkeep.workspace.data import contents, exporting, importing, limits
from agentkeep.workspace.data.tar import members as read_members
from agentkeep.workspace.data.unpacked import TarStream
from agentkeep.workspace.draft import drafting
from agentkeep.workspace.service import Workspace
from tests.support.archives import Link, files_of, tar_of

pytestmark = pytest.mark.local_only

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X"
ONE = {"data/a": b"a"}


@pytest.fixture
def workspace(backend):
    return Workspace(backend, registry.create(backend, Receipt(backend), name="scout", owner="admin").agent)


@pytest.fixture
def restore(workspace, backend):
    return lambda tar: importing.restore(workspace, Receipt(backend), io.BytesIO(tar), len(tar), "merge")


@pytest.fixture
def refusal(restore, workspace):
    def refused(tar, code):
        with pytest.raises(AgentkeepError) as caught:
            restore(tar)
        assert caught.value.code == code, caught.value
        assert workspace.latest() is None
        return caught.value.detail

    return refused


def manifest(**fields):
    return json.dumps({"format_version": 1, "agent_name": "old", "data_root": "data/", **fields}).encode()


def listed(path, content):
    return {"path": path, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def header(name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    "tar",
    [
        tar_of(ONE),
        tar_of(ONE, "w:gz"),
        tar_of(ONE, "w:bz2"),
        gzip.compress(tar_of(ONE)[:700]) + gzip.compress(tar_of(ONE)[700:]),
        tar_of({".": None, "./data/": None, "./data//./a": b"a"}),
        tar_of(ONE, pax_headers={"comment": "as git archive writes it"}),
        tar_of(ONE | {"manifest.json": manifest(data_paths=["data/**"])}),
        tar_of(ONE | {"manifest.json": manifest(files=["data/a"])}),
        tar_of(ONE | {"./manifest.json": b"\xef\xbb\xbf" + manifest(files=[listed("a", b"a")])}),
    ],
    ids=["plain", "gzip", "bzip2", "pigz", "dots", "global header", "manifest last", "no hashes", "relative"],
)
def test_what_other_tools_write_is_taken(restore, backend, tar):
    result = restore(tar)
    assert (files_of(backend), result.skipped, result.warnings) == (ONE, [], [])


@pytest.mark.parametrize(
    "options",
    [
        "--format=gnu",
        "--format=gnu --sparse --gzip",
        "--format=oldgnu --sparse",
        "--format=gnu --incremental",
        "--format=pax --sparse --sparse-version=0.0",
        "--format=pax --sparse --sparse-version=0.1",
        "--format=pax --sparse --sparse-version=1.0",
    ],
)
def test_what_gnu_tar_writes_is_restored_exactly(restore, workspace, backend, tmp_path, options):
    data = tmp_path / "home/data"
    (data / ("d" * 120)).mkdir(parents=True)
    (data / ("d" * 120) / "caf\udce9").write_bytes(b"long")
    (data / "run.sh").write_bytes(b"#!/bin/sh")
    (data / "run.sh").chmod(0o4755)
    os.utime(data / "run.sh", (1e9, 1e9))
    (data / "same.sh").hardlink_to(data / "run.sh")
    (data / "hollow").write_bytes(b"")
    os.truncate(data / "hollow", 100_000)
    with (data / "sparse").open("wb") as file:
        for number in range(1, 60):
            file.seek(number * 16_384)
            file.write(b"part %d" % number)
        file.truncate(1_500_000)
    expected = {str(path.relative_to(data.parent)): path.read_bytes() for path in data.rglob("*") if path.is_file()}
    (data / "link").symlink_to(f"{'d' * 120}/caf\udce9")
    os.mkfifo(data / "pipe")
    made = subprocess.run(["tar", "-c", *options.split(), "data"], cwd=data.parent, capture_output=True, check=True)
    assert restore(made.stdout).reasons == {"data/pipe": contents.SPECIAL}
    assert files_of(backend) == expected | {"data/link": Link(f"{'d' * 120}/caf\udce9")}
    script = workspace.tree(workspace.latest()).lookup("data/same.sh")
    assert (script.mode, script.mtime_ns) == (0o755, 10**18)


def test_macos_metadata_is_skipped_and_named(restore, backend):
    theirs = ["._data", "__MACOSX/data/._a", "data/.DS_Store", "data/._a", "data/._gone", "data/__MACOSX/._a"]
    mine = ONE | {"data/._mine": b"text"}
    result = restore(tar_of(dict.fromkeys(theirs, APPLE_DOUBLE) | mine))
    assert (set(result.skipped), files_of(backend)) == ({*theirs, "data/__MACOSX"}, mine)


def test_a_name_that_macos_respelt_still_matches_the_manifest(restore):
    tar = tar_of({"manifest.json": manifest(files=[listed("data/\u00e9", b"a")]), "data/e\u0301": b"a"})
    assert restore(tar).warnings == []


def test_of_duplicates_the_last_is_taken_and_named(restore, backend):
    result = restore(tar_of([("data/a", b"old"), ("data/a", b"a"), ("data/a", Link("data/a", tarfile.LNKTYPE))]))
    assert files_of(backend) == ONE
    assert result.warnings == ["In the archive more than once, and the last was taken: 'data/a'."]


def test_a_manifests_values_are_bounded_and_commas_in_names_are_not_values(restore, refusal, monkeypatch):
    monkeypatch.setattr("agentkeep.workspace.data.manifest.MAX_VALUES", 20)
    name = "data/" + "a," * 30

    refusal(tar_of({"manifest.json": manifest(files=["data/a"] * 30), **ONE}), "archive_too_large")
    assert restore(tar_of({"manifest.json": manifest(files=[listed(name, b"a")]), name: b"a"})).restored == [name]


def test_a_file_that_the_manifest_does_not_list_is_named(restore):
    tar = tar_of({"manifest.json": manifest(files=[listed("data/a", b"a")]), **ONE, "data/b": b"b"})
    assert restore(tar).warnings == ["Not listed in manifest.json, and so not verified: 'data/b'."]


def test_another_programs_manifest_and_a_link_outside_data_are_only_skipped(restore):
    tar = tar_of(ONE | {"manifest.json": b'{"name": "app"}', ".venv/python": Link("/usr/bin/python")})
    assert restore(tar).skipped == [".venv/python", "manifest.json"]


def test_links_that_stay_inside_are_kept(restore, backend):
    links = {
        "data/s/up": Link("../a"),
        "data/round": Link("../data/s/up"),
        "data/none": Link("x/y"),
        "data/t": Link("."),
    }
    restore(tar_of(links))
    assert files_of(backend) == links


@pytest.mark.parametrize(
    ("members", "code"),
    [
        ({"/etc/passwd": b""}, "unsafe_path"),
        ({"/data/b": b""}, "unsafe_path"),
        ({"data/../b": b""}, "unsafe_path"),
        ({"other/../data/b": b""}, "unsafe_path"),
        ({"data/" + "n" * 256: b""}, "unsafe_path"),
        ({"data/a/b": b""}, "unsafe_path"),
        ({"data/l": Link("s"), "data/l/b": b""}, "unsafe_path"),
        ({"data/l/b": b"", "data/l": Link("s")}, "unsafe_path"),
        ({"data/l": Link("/etc")}, "unsafe_link"),
        ({"data/l": Link("..")}, "unsafe_link"),
        ({"data/l": Link("../.env")}, "unsafe_link"),
        ({"data/l": Link("../../data/a")}, "unsafe_link"),
        ({"data/l": Link("s/up/../.env"), "data/s/up": Link("..")}, "unsafe_link"),
        ({"data/l": Link("m"), "data/m": Link("l")}, "unsafe_link"),
        ({"data/l": Link("")}, "unsafe_link"),
        ({"data": Link("/mnt")}, "unsafe_link"),
        ({".env": b"", "data/l": Link(".env", tarfile.LNKTYPE)}, "unsafe_link"),
        ({"data/s/l": Link("../a"), "data/l": Link("data/s/l", tarfile.LNKTYPE)}, "unsafe_link"),
        ({"data/l": Link("data/none", tarfile.LNKTYPE)}, "corrupt_archive"),
        ({"manifest.json": manifest(files=[listed("data/a", b"b")])}, "manifest_mismatch"),
        ({"manifest.json": manifest(files=[{"path": "data/a", "size": 2}])}, "manifest_mismatch"),
        ({"manifest.json": manifest(files=["data/b"])}, "manifest_mismatch"),
        ({"manifest.json": manifest(files=[listed("data/b", b"b")]), "data/b": Link("a")}, "manifest_mismatch"),
        ({"manifest.json": manifest(files=[7])}, "corrupt_archive"),
        ({"manifest.json": manifest(format_version=2)}, "newer_format"),
        ({"manifest.json": b"[" * 100_000}, "corrupt_archive"),
        ({"manifest.json": b"[" + b"0," * 2_000_001 + b"0]"}, "archive_too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else None,
)
def test_one_bad_member_refuses_the_whole_archive(refusal, members, code):
    refusal(tar_of(ONE | members), code)


def zipped():
    made = io.BytesIO()
    with zipfile.ZipFile(made, "w") as archive:
        archive.writestr("data/a", "a")
    return made.getvalue()


@pytest.mark.parametrize(
    ("tar", "code", "said"),
    [
        (b"", "not_a_tar", "is empty"),
        (zipped(), "not_a_tar", "is a zip file"),
        (tar_of(ONE, "w:xz"), "not_a_tar", "with xz"),
        (gzip.compress(b"text " * 500), "not_a_tar", "is not a tar"),
        (tar_of({}), "nothing_to_restore", "no file to restore"),
        (tar_of({"data/empty": None}), "nothing_to_restore", "no file to restore"),
        (tar_of({"backup/data/a": b"a"}), "nothing_to_restore", "'backup/data/a'"),
        (tar_of(ONE) + tar_of({"data/b": b"b"}), "corrupt_archive", "two archives"),
        (tar_of(ONE, "w:gz")[:-4], "corrupt_archive", "decompressed"),
        (header("data/a", size=-512) + bytes(1024), "corrupt_archive", "malformed"),
        (header("data/a", size=6 << 30), "archive_too_large", "unpacks to"),
        (header("elsewhere", size=6 << 30), "archive_too_large", "unpacks to"),
        (header("manifest.json", size=1 << 30), "archive_too_large", "manifest.json"),
        (header("x", type=tarfile.XHDTYPE, size=1 << 30), "archive_too_large", "header"),
        (header("x", type=tarfile.GNUTYPE_LONGNAME) * 3000, "archive_too_large", "header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_usable_archive_is_refused_with_the_cause(refusal, tar, code, said):
    assert said in refusal(tar, code)


@pytest.mark.settings(archive_limit_bytes=100_000)
def test_everything_that_unpacks_counts_against_the_limit(refusal):
    copies = {f"data/{number}": Link("data/a", tarfile.LNKTYPE) for number in range(3)}
    hole = tarfile.TarInfo("data/a")
    hole.pax_headers = {"GNU.sparse.size": "200000", "GNU.sparse.map": "0,0"}
    refusal(tar_of({"data/a": bytes(60_000), "data/b": bytes(60_000)}, "w:gz"), "archive_too_large")
    refusal(tar_of({"data/a": bytes(30_000), **copies}), "archive_too_large")
    refusal(hole.tobuf() + bytes(1024), "archive_too_large")
    refusal(gzip.compress(tar_of(ONE) + bytes(100_000)), "archive_too_large")


def extended(records, kind=tarfile.XHDTYPE):
    return header("x", type=kind, size=len(records)) + records + bytes(-len(records) % 512)


def with_pax(**records):
    info = tarfile.TarInfo("data/a")
    info.pax_headers = {key.replace("_", "."): value for key, value in records.items()}
    return info.tobuf()


@pytest.mark.parametrize(
    "start",
    [
        extended(b"2 " * 400_000 + b"="),
        with_pax(comment="1" * 900_000),
        with_pax(size="-512"),
        with_pax(size="many"),
        with_pax(mtime="nan"),
        with_pax(GNU_sparse_size="-1", GNU_sparse_map="0,0"),
        with_pax(GNU_sparse_size="9", GNU_sparse_map="0,x"),
        with_pax(GNU_sparse_size="9", GNU_sparse_map="5,-5"),
        with_pax(GNU_sparse_size="9", GNU_sparse_map="0,9"),
        extended(b"data/a", tarfile.GNUTYPE_LONGNAME),
        extended(b"data/a\0b\0", tarfile.GNUTYPE_LONGNAME) + header("a"),
        extended(b"21 GNU.sparse.size=9\n22 GNU.sparse.map=0,9\n") + header("data/a", size=5),
    ],
    ids=range(12),
)
def test_an_extended_header_that_does_not_add_up_is_refused(refusal, start):
    refusal(tar_of(ONE)[:1024] + start + bytes(2048), "corrupt_archive")


def test_the_map_of_a_sparse_file_is_bounded(refusal):
    start = with_pax(GNU_sparse_major="1", GNU_sparse_minor="0", GNU_sparse_realsize="1")
    refusal(start + b"9999999\n" + b"0\n" * 600_000, "archive_too_large")


@pytest.mark.slow
def test_reading_keeps_neither_members_nor_global_headers():
    one = (extended(b"1011 %04d=%s\n" % (n, b"v" * 1000), tarfile.XGLTYPE) + header("a") for n in range(3000))
    stream = TarStream(io.BytesIO(b"".join(one) + bytes(1024)), 10**8)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_members(stream)) == 3000
        assert tracemalloc.get_traced_memory()[1] < 1_500_000  # one piece is read ahead
    finally:
        tracemalloc.stop()


def test_members_folders_without_a_header_and_names_are_bounded(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMBERS", 10)
    monkeypatch.setattr(limits, "MAX_NAMES_BYTES", 1000)
    assert "files and folders" in refusal(tar_of({f"other/{n}": b"" for n in range(11)}), "archive_too_large")
    assert "files and folders" in refusal(tar_of({"data/" + "d/" * 10 + "a": b""}), "archive_too_large")
    assert "names" in refusal(tar_of({"other/" + "n" * 1000: b""}), "archive_too_large")


@pytest.mark.slow
def test_no_cut_and_no_changed_byte_of_an_export_alters_what_is_imported(restore, workspace, backend):
    restore(tar_of({"data/a": b"content", "data/\u00e9": None, "data/l": Link("\u00e9")}))
    exported = exporting.perform(backend, workspace.agent, {"snapshot": None}, Receipt(backend, "id"))
    tar = backend.objects.get(exporting.key_of(exported.id))
    described = range(512, 512 + int(tar[124:135], 8))

    with drafting(workspace) as draft:

        def read(archive):
            try:
                found = contents.read(draft, io.BytesIO(archive), 10**6).entries
            except (Refused, TooLarge):
                return None
            return {path: entry._replace(ref=None) for path, entry in found.items()}

        whole = read(tar)
        assert len(whole) == 4
        assert not [cut for cut in range(0, len(tar), 64) if read(tar[:cut])]
        outcomes = {at: read(tar[:at] + bytes([tar[at] ^ 1]) + tar[at + 1 :]) for at in range(len(tar))}
    unnoticed = [at for at, found in outcomes.items() if found is not None]
    assert all(outcomes[at] == whole for at in unnoticed)
    # Only the manifest's own words, and the labels in the two pax headers, have no checksum.
    assert len([at for at in unnoticed if at not in described]) <= 2 * len("comment=agentkeep names crc32 hdrcharset")


def test_an_archive_of_format_1_still_imports(restore, backend):
    restore(Path(__file__).with_name("format-1.tar").read_bytes())
    assert files_of(backend) == {"data/caf\u00e9.txt": b"hello\n", "data/latest": Link("caf\u00e9.txt")}

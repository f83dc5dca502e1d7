"""Little that unpacks to a lot: in an archive, in a snapshot's pack, and on a git host."""

import bz2
import gzip
import hashlib
import lzma
import struct
import tarfile
import zlib
from urllib.parse import urljoin

import pytest
import zstandard

from agentkeep.hosts.pktline import FLUSH, packets
from agentkeep.snapshots.blobs import MAX_BLOB_BYTES, PACK_HEADER
from tests.support.api import Api
from tests.support.loopback import Answer, LoopbackServer
from tests.support.memories import wire
from tests.support.realgit import run_git

MIB = 2**20
TIP = "1" * 40
BLOB, OFFSET_DELTA = 3, 6


def header(name, size=0, kind=tarfile.REGTYPE, **pax):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.pax_headers = size, kind, pax
    return info.tobuf(tarfile.PAX_FORMAT)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress], ids=["gzip", "bzip2", "xz"])
@pytest.mark.parametrize(
    "start",
    [
        header("data/zeros", 6 << 30),
        header("manifest.json", 2 << 30),
        header("name", 2 << 30, tarfile.GNUTYPE_LONGNAME),
        header("attributes", 2 << 30, tarfile.XHDTYPE),
        header("data/holes", **{"GNU.sparse.size": str(2**50), "GNU.sparse.map": f"{2**50},0"}),
    ],
    ids=["file", "manifest", "name", "attributes", "sparse"],
)
def test_an_archive_that_unpacks_to_gigabytes_is_refused(agent, compress, start):
    reply = agent.post("/data/import", compress(start) + compress(bytes(4 * MIB)) * 512)
    assert reply.status in (413, 422), reply.body
    assert agent.get("/snapshots").ok()["snapshots"] == []


def commit_list(agent, frame, size, sha256):
    """Upload one frame as a pack, and name it as the list of a save's changes."""
    lease, pack = agent.post("/workspace/leases").ok()["id"], PACK_HEADER + frame
    wanted = {"number": 0, "size": len(pack), "sha256": hashlib.sha256(pack).hexdigest()}
    target = agent.post(f"/workspace/leases/{lease}/uploads", wanted).ok()
    assert Api(urljoin(agent.url, target["url"]), None).put("", pack, headers=target["headers"]).status == 200
    ref = [sha256, size, f"{lease}-0", len(PACK_HEADER), len(frame)]
    return agent.post(f"/workspace/leases/{lease}/commit", {"changes": ["file", 0o644, 0, size, sha256, ref, "", 1]})


@pytest.mark.parametrize("states_size", [True, False])
def test_a_frame_that_unpacks_past_its_reference_is_not_unpacked(agent, states_size):
    compressor = zstandard.ZstdCompressor(level=1).compressobj(size=1024 * MIB if states_size else -1)
    frame = b"".join(compressor.compress(bytes(MIB)) for _ in range(1024)) + compressor.flush()
    reply = commit_list(agent, frame, 100_000, "0" * 64)
    assert 400 <= reply.status < 500, reply.body


def test_a_pack_whose_page_is_all_brackets_is_refused(agent):
    page = b'{"format":1,"kind":"chunks","rows":[' + b"{}," * (MAX_BLOB_BYTES // 3 - 20) + b"0]}"
    reply = commit_list(agent, zstandard.compress(page), len(page), hashlib.sha256(page).hexdigest())
    assert 400 <= reply.status < 500, reply.body


def tree_bomb(repo, leaf, name="f", under=()):
    """A few trees that list each other ten times: a million million paths."""

    def tree(rows):
        return run_git(repo.path, "mktree", stdin="".join(rows).encode()).stdout.decode().strip()

    blob = run_git(repo.path, "hash-object", "-w", "--stdin", stdin=b"").stdout.decode().strip()
    inner = tree([f"100644 blob {blob}\tfile\n"] if leaf == "file" else [])
    for _ in range(12):
        inner = tree(f"040000 tree {inner}\t{name}{number}\n" for number in range(10))
    for folder in reversed(under):
        inner = tree([f"040000 tree {inner}\t{folder}\n"])
    return inner


def push_tree(repo, branch, tree):
    parent = ["-p", repo.head(branch)] if repo.head(branch) else []
    person = ["-c", "user.name=Person", "-c", "user.email=person@example.com"]
    repo.git("update-ref", f"refs/heads/{branch}", repo.git(*person, "commit-tree", tree, *parent, "-m", "Grow"))


@pytest.mark.slow
@pytest.mark.parametrize("route", ["", "/files", "/diff", "/search?q=a"])
def test_a_memory_whose_trees_multiply_is_refused(agent, repo, route):
    repo.commit("main", {"README.md": "Notes.\n"})
    push_tree(repo, "memory/default", tree_bomb(repo, "file", under=("memory", "default")))
    agent.get(f"/memories/default{route}").refused(413, "tree_too_large")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("leaf", "folder"), [("file", "f"), ("nothing", "f"), ("file", "f" * 4000)], ids=["files", "folders", "names"]
)
def test_a_synced_branch_whose_trees_multiply_is_refused(agent, repo, leaf, folder):
    push_tree(repo, "main", tree_bomb(repo, leaf, folder))
    agent.put("/git", {"repo": repo.url, "mode": "source", "auto_sync": False}).ok()
    agent.post("/git/pull").refused(413)


@pytest.mark.slow
def test_a_save_onto_trees_that_multiply_is_refused(agent, repo):
    first = agent.post("/memories/default/commits", {"base": None, "files": wire({"a.md": "a"})}, wait="push").ok()
    push_tree(repo, "memory/default", tree_bomb(repo, "file", under=("memory", "default")))
    agent.get("/memories/default").refused(413)
    reply = agent.post("/memories/default/commits", {"base": first["commit"], "files": wire({"b.md": "b"})})
    assert reply.status in (413, 422), reply.body


class PackHost(LoopbackServer):
    """Every branch is at `TIP`, and every fetch gets `body`."""

    def __init__(self, body, headers=None):
        super().__init__()
        self._fetched = Answer(200, body, headers or {})

    def answer(self, request):
        if b"command=ls-refs" in request.body:
            return Answer(200, packets(f"{TIP} refs/heads/memory/default") + FLUSH)
        return self._fetched


def banded(data):
    pieces = (data[start : start + 65_000] for start in range(0, len(data), 65_000))
    return b"".join(b"%04x\x01%s" % (len(piece) + 5, piece) for piece in pieces)


def number(value):
    return bytes([value & 0x7F | 0x80]) + number(value >> 7) if value > 0x7F else bytes([value])


def entry(kind, data, size=None, base=b""):
    size = len(data) if size is None else size
    return bytes([0x80 | kind << 4 | size & 0xF]) + number(size >> 4) + base + zlib.compress(data)


def pack_of(*entries, count=None):
    body = struct.pack(">4sII", b"PACK", 2, count or len(entries)) + b"".join(entries)
    return body + hashlib.sha1(body).digest()


def delta_pack(stated, copies):
    """The instruction 0x80 copies the 64 KiB of its base."""
    base = entry(BLOB, bytes(2**16))
    return pack_of(
        base, entry(OFFSET_DELTA, number(2**16) + number(stated) + b"\x80" * copies, base=bytes([len(base)]))
    )


def zeros(mebibytes):
    deflater = zlib.compressobj(1)
    return b"".join(deflater.compress(bytes(MIB)) for _ in range(mebibytes)) + deflater.flush()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pack", "code"),
    [
        (lambda: pack_of(entry(BLOB, b"", size=2**40)), "fetch_too_large"),
        (lambda: pack_of(bytes([BLOB << 4 | 1]) + zeros(1024)), "git_host_unreachable"),
        (lambda: pack_of(entry(BLOB, b""), count=2**31), "fetch_too_large"),
        (lambda: delta_pack(2**36, 2**20), "fetch_too_large"),
        (lambda: delta_pack(2**20, 2**20), "git_host_unreachable"),
    ],
    ids=["huge file", "understated file", "many objects", "huge delta", "understated delta"],
)
def test_a_pack_that_unpacks_to_gigabytes_is_refused(admin, name, pack, code):
    with PackHost(packets("packfile") + banded(pack()) + FLUSH) as host:
        reply = admin.agent(name, repo=f"{host.url}/acme/notes.git").get("/memories/default")
    assert reply.json["code"] == code, reply.body


@pytest.mark.slow
@pytest.mark.parametrize("band", [b"\x01", b"\x02"], ids=["data", "progress"])
def test_an_answer_of_many_gigabytes_is_cut_off(admin, name, band):
    piece = gzip.compress((b"fff0" + band + bytes(0xFFF0 - 5)) * 256)
    with PackHost(gzip.compress(packets("packfile")) + piece * 4000, {"Content-Encoding": "gzip"}) as host:
        admin.agent(name, repo=f"{host.url}/acme/notes.git").get("/memories/default").refused(413, "fetch_too_large")

import hashlib
import os
import random
import sys

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkeep.errors import Conflict, Corrupt, Invalid, Unavailable
from agentkeep.snapshots import content, entries
from agentkeep.snapshots.blobs import BlobRef, digest, encode_page, pack_id, parse_ref
from agentkeep.snapshots.packer import Packer
from agentkeep.snapshots.placement import Placement
from tests.support.packs import MemoryPacks


@pytest.fixture
def packs():
    return MemoryPacks()


def contents(tree):
    found = [(path, entry) for path, entry in tree.walk() if entry.kind == "file"]
    streams = tree.streams([entry for _, entry in found])
    return {path: b"".join(stream) for (path, _), stream in zip(found, streams, strict=True)}


def stored_page(packs, kind, rows):
    packer = packs.packer()
    ref = packer.add(encode_page(kind, rows))
    packer.flush()
    return ref


@pytest.mark.parametrize("size", [0, 1, 524_288, 524_289, 4_194_305, 9_000_000])
def test_a_file_reads_back_however_it_was_streamed(packs, size):
    data = random.Random(size).randbytes(size)
    packer = packs.packer()
    whole = content.write_file(packer, [data], 0o600, 5)
    in_pieces = content.write_file(packer, (data[at : at + 7001] for at in range(0, size, 7001)), 0o600, 5)
    packer.flush()
    assert whole == in_pieces
    assert (whole.size, whole.sha256) == (size, hashlib.sha256(data).hexdigest())
    assert packs.tree().read(whole) == data


@pytest.mark.slow
def test_an_insertion_into_a_large_file_stores_only_the_chunks_around_it(packs):
    data = random.Random(1).randbytes(60_000_000)
    first = packs.edited(packs.tree(), {"big": data})
    before = packs.size
    changed = data[:30_000_000] + b"inserted" + data[30_000_000:]
    second = packs.edited(first, {"big": changed})
    assert packs.size - before < 350_000
    assert second.read(second.lookup("big")) == changed


def test_one_change_in_a_huge_folder_reads_and_writes_a_few_pages(packs):
    first = packs.edited(packs.tree(), {f"notes/{number:05}.md": b"note %d" % number for number in range(10_000)})
    before = packs.size
    second = packs.edited(first, {"notes/05000.md": b"changed"})
    assert packs.size - before < 15_000
    packs.fetches.clear()
    assert [change.path for change in packs.tree(first.root).diff(second)] == ["notes/05000.md"]
    assert sum(length for _, _, length in packs.fetches) < 30_000
    packs.fetches.clear()
    assert len(contents(packs.tree(second.root))) == second.root.files == 10_000
    assert len(packs.fetches) < 12
    assert [name for name, _ in second.children("notes", after="09997.md")] == ["09998.md", "09999.md"]


def test_the_lists_of_many_files_are_fetched_together_and_damage_stays_with_its_file(packs):
    files = {f"{number:02}": bytes([number]) * 600_000 for number in range(40)}
    tree = packs.edited(packs.tree(), files)
    found = [entry for _, entry in tree.walk()]
    packs.fetches.clear()
    assert (contents(tree), len(packs.fetches)) == (files, 2)
    found[1] = found[1]._replace(ref=found[1].ref._replace(offset=0))
    streams = tree.streams(found)
    assert next(next(streams)).startswith(b"\0")
    with pytest.raises(Corrupt):
        list(next(streams))
    assert b"".join(next(streams)) == files["02"]


_paths = st.lists(st.sampled_from(["a", "b", "é", "\udcff"]), min_size=1, max_size=3).map("/".join)


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.dictionaries(_paths, st.none() | st.binary(max_size=5), max_size=6), max_size=4))
def test_edits_match_a_dictionary(rounds):
    packs, model = MemoryPacks(), {}
    tree = packs.tree()
    for changes in rounds:
        before, allowed = dict(model), {}
        for path, data in changes.items():
            if not any(parent in model for parent in entries.parents(path)):
                model = {other: kept for other, kept in model.items() if not entries.is_under(other, path)}
                model |= {} if data is None else {path: data}
                allowed[path] = data
        earlier, tree = tree, packs.edited(tree, allowed)
        assert contents(tree) == model
        assert (tree.root.files, tree.root.size) == (len(model), sum(map(len, model.values())))
        differing = {path for path in before.keys() | model.keys() if before.get(path) != model.get(path)}
        listed = {path for path, *sides in earlier.diff(tree) if any(side and side.kind == "file" for side in sides)}
        assert listed == differing


def test_a_huge_folder_stays_right_while_its_pages_split_and_empty(packs):
    chance, tree, model = random.Random(2), packs.tree(), {}
    for _ in range(8):
        start = chance.randrange(3000)
        changes = {f"{chance.randrange(3000):04}": b"x" for _ in range(400)}
        changes |= {f"{number:04}": None for number in range(start, start + 500)}
        tree = packs.edited(tree, changes)
        model = {path: data for path, data in (model | changes).items() if data}
        assert [name for name, _ in tree.children()] == sorted(model)
        assert all(tree.lookup(path) for path in model)


def test_nothing_is_written_through_a_link(packs):
    tree = packs.edited(packs.tree(), {"out": entries.link("/etc", 1)})
    with pytest.raises(Conflict, match="'out' is not a folder"):
        packs.edited(tree, {"out/passwd": b"x"})


@pytest.mark.parametrize(
    "path", ["", "/a", "a/", "a//b", "../a", "a/./b", "a\0", "x" * 256, "a/" * 200 + "a", "\ud800"]
)
def test_a_path_that_no_folder_could_hold_is_refused(path):
    with pytest.raises(Invalid, match="cannot be a path"):
        entries.check_path(path)


@settings(max_examples=200, derandomize=True, database=None)
@given(st.lists(st.sampled_from([b"\xff", b"\xc3", b"\xa9", b"\xef\xbf\xbd", b"e9", b"be", b"a"])).map(b"".join))
def test_any_name_survives_being_spelled_in_unicode(raw):
    assert os.fsencode(entries.unquote(entries.quote(os.fsdecode(raw)).encode().decode())) == raw


def test_any_changed_byte_is_noticed(packs):
    tree = packs.edited(packs.tree(), {"a/b": b"some words to keep"})
    ((name, good),) = packs.objects.items()
    for at in range(tree.lookup("a/b").ref.offset, len(good)):
        packs.objects[name] = good[:at] + bytes([good[at] ^ 0xFF]) + good[at + 1 :]
        with pytest.raises(Corrupt):
            contents(packs.tree(tree.root))


def test_a_missing_pack_is_an_error_and_not_an_empty_folder(packs):
    tree = packs.edited(packs.tree(), {"a": b"1"})
    packs.objects.clear()
    with pytest.raises(Corrupt, match="is missing"):
        list(packs.tree(tree.root).walk())


def test_a_blob_that_would_unpack_past_its_stated_size_is_refused(packs):
    frame = zstandard.compress(bytes(2_000_000))
    packs.objects["0" * 16 + "-0"] = frame
    with pytest.raises(Corrupt, match="do not match"):
        packs.tree().listings.reader.blob(BlobRef(digest(bytes(2_000_000)), 100, "0" * 16 + "-0", 0, len(frame)))


@pytest.mark.parametrize("name", ["..", "a/b", "", "a\0", 7])
def test_a_listing_with_a_name_that_leads_elsewhere_is_refused(packs, name):
    ref = stored_page(packs, "entries", [[name, entries.folder()]])
    with pytest.raises(Corrupt, match="a name is malformed"):
        list(packs.tree(entries.folder()._replace(ref=ref)).walk())


def test_a_newer_format_asks_for_an_upgrade(packs):
    packer = packs.packer()
    ref = packer.add(b'{"format": 2}')
    packer.flush()
    with pytest.raises(Corrupt, match="Upgrade agentkeep"):
        packs.tree(entries.folder()._replace(ref=ref)).lookup("a")


def test_a_file_whose_chunks_do_not_add_up_to_its_hash_is_refused(packs):
    tree = packs.edited(packs.tree(), {"a": random.Random(3).randbytes(600_000)})
    entry = tree.lookup("a")
    for forged in (entry._replace(sha256="0" * 64), entry._replace(size=5), entry._replace(size=700_000)):
        with pytest.raises(Corrupt):
            tree.read(forged)


def test_a_reader_follows_a_pack_that_moves_while_it_reads(packs):
    tree = packs.edited(packs.tree(), {"a": b"first", "b": b"second"})
    ref = tree.lookup("b").ref
    packs.objects["new"] = b"--" + packs.objects.pop(ref.pack)[ref.offset : ref.offset + ref.length]
    packs.locate = lambda wanted: {ref.pack: Placement("new", [(ref.offset, ref.length, 2)])}
    assert tree.read(tree.lookup("b")) == b"second"
    with pytest.raises(Corrupt):
        tree.read(tree.lookup("a"))


def test_a_failed_upload_fails_every_later_flush():
    def upload():
        raise Unavailable("down")

    packer = Packer("0" * 16, lambda number, data: upload)
    packer.add(b"x")
    for _ in range(2):
        with pytest.raises(Unavailable):
            packer.flush()
    packer.close()


def test_references_share_the_name_of_their_pack_without_interning_it():
    """Anyone can send such names, and Python 3.12 keeps an interned string for as long as the service runs."""
    lease = os.urandom(8).hex()
    first, second = (parse_ref([digest(b"a"), 1, pack_id(lease, 0), offset, 9]) for offset in (20, 40))
    assert first.pack is second.pack
    assert sys.intern(pack_id(lease, 0)) is not first.pack

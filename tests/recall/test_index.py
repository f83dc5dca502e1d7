"""The index is derived: it is made when first wanted, counts as storage, and can be lost."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zstandard

from agentkeep.recall import copies, indexing, search
from tests.recall.test_search import places, said
from tests.support.work import settle

local_only = pytest.mark.local_only


@pytest.fixture
def stored(backend, scout):
    """Gives the keys of the agent's stored indexes, once the worker is done."""
    prefix = f"agents/{scout.info()['id']}/recall/"

    def stored():
        settle(backend)
        return [each.key for each in backend.objects.scan(prefix)]

    return stored


def cache_of(backend):
    return Path(backend.settings.home, "cache/recall")


def test_it_is_made_at_the_first_search_and_counts_as_storage(scout, backend, stored):
    scout.sessions.open("s").append(said("walrus"))
    before = scout.info()["storage_bytes"]
    assert stored() == []

    scout.recall("walrus")

    [key] = stored()
    assert scout.info()["storage_bytes"] == before + backend.objects.stat(key).size


@local_only
def test_a_deleted_conversation_leaves_it_at_once_and_it_goes_with_its_agent(scout, backend, stored, api):
    scout.sessions.open("s").append(said("a walrus named xyzzy"))
    scout.recall("walrus")

    def content():
        stored()  # erasing the log starts the job
        return zstandard.ZstdDecompressor().decompressobj().decompress(backend.objects.get(stored()[0]))

    assert b"xyzz" in content()
    scout.sessions.open("s").delete()
    assert b"xyzz" not in content()

    scout.delete()
    assert (stored(), list(cache_of(backend).glob("*.sqlite"))) == ([], [])
    assert api.get("/api/storage").ok()["storage_bytes"] == 0


@local_only
@pytest.mark.parametrize("cached", ["gone", "garbage", "cut"])
@pytest.mark.parametrize("kept", ["whole", "gone", "garbage", "cut"])
def test_one_that_is_lost_or_damaged_is_built_again(scout, backend, stored, cached, kept):
    def spoilt(content, how):
        return {"garbage": b"x" * len(content), "cut": content[: len(content) // 2]}.get(how, content)

    scout.sessions.open("s").append(said("walrus"))
    scout.recall("walrus")
    [key], [file] = stored(), cache_of(backend).glob("*.sqlite")
    backend.objects.delete([key]) if kept == "gone" else backend.objects.put(
        key, spoilt(backend.objects.get(key), kept)
    )
    file.unlink() if cached == "gone" else file.write_bytes(spoilt(file.read_bytes(), cached))
    scout.sessions.open("s").append(said("walrus again"))

    assert sorted(places(scout, "walrus")) == [("s", 0), ("s", 1)]
    [key] = stored()
    assert zstandard.ZstdDecompressor().decompressobj().decompress(backend.objects.get(key)).startswith(b"SQLite")


@local_only
@pytest.mark.settings(snapshots_kept=1, snapshot_days=0)
def test_an_old_copy_catches_up_after_its_snapshot_is_cleaned_away(scout, backend, stored):
    for path in ("a.md", "b.md", "c.md"):
        scout.workspace.write(path, b"walrus\n")
    scout.recall("walrus")
    stored()
    scout.workspace.write("a.md", b"otter\n")
    scout.workspace.delete("b.md")
    scout.workspace.clean()
    shutil.rmtree(cache_of(backend))

    assert (places(scout, "walrus"), places(scout, "otter")) == ([("c.md", 1)], [("a.md", 1)])


@local_only
def test_a_search_that_cannot_wait_names_what_is_missing_and_the_worker_finishes(scout, backend, stored, monkeypatch):
    for number in range(3):
        scout.workspace.write(f"{number}.md", b"walrus\n")
    monkeypatch.setattr(search, "WAIT_SECONDS", 0)
    monkeypatch.setattr(indexing, "_TURN_SECONDS", 0)

    first = scout.recall("walrus")
    assert (first["complete"], first["missing"], first["hits"]) == (False, ["workspace"], [])

    stored()
    shutil.rmtree(cache_of(backend))
    assert len(places(scout, "walrus")) == 3


@pytest.mark.slow
@local_only
def test_writers_who_search_at_once_each_find_their_last_write_alone(scout):
    def work(name):
        for number in range(5):
            scout.workspace.write(f"{name}.md", f"{name} version{number}".encode())
            scout.chat.append(said(f"{name}x{number}"), thread="shared")
            assert [hit["text"] for hit in scout.recall(name)["hits"]] == [f"{name} version{number}"]
            assert len(places(scout, f"{name}x{number}")) == 1

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, ["walrus", "otter", "zebra"]))


@pytest.mark.slow
@local_only
def test_a_source_that_is_first_searched_later_is_stored_too(scout, backend, stored):
    scout.sessions.open("s").append(said("xyzzy"))
    scout.recall("walrus", sources=["memory"])
    stored()
    scout.recall("walrus")
    assert b"xyzzy" in zstandard.ZstdDecompressor().decompressobj().decompress(backend.objects.get(stored()[0]))


@pytest.mark.slow
@local_only
def test_a_copy_that_counted_more_changes_than_the_workers_asks_for_one_new_index(scout, stored, tmp_path, monkeypatch):
    def own_folder(_):
        return tmp_path / ("worker" if getattr(working, "now", False) else "api")

    def renew(*arguments, renew=indexing._renew):
        working.now = True
        return renew(*arguments)

    working = threading.local()
    monkeypatch.setattr(copies, "cache_folder", own_folder)
    monkeypatch.setattr(indexing, "_renew", renew)
    monkeypatch.setattr(indexing, "STORE_AFTER_CHANGES", 20)
    keys = []
    for number in range(10):
        scout.workspace.write("a.md", f"walrus {number}".encode())
        scout.recall("walrus")
        keys += stored()
    assert len(set(keys)) == 2

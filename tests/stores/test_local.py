"""What only the local backend has to do by itself."""

import errno
import hashlib
import io
import os
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from werkzeug.test import Client

from agentkeep.errors import Corrupt, Unavailable
from agentkeep.stores import local
from agentkeep.stores.events import Event
from agentkeep.stores.local.events import MAX_EVENTS
from agentkeep.stores.local.presigned import PresignedEndpoint
from agentkeep.stores.local.queue import MAX_DELIVERIES
from agentkeep.stores.queue import QueueMessage
from agentkeep.stores.settings import Settings
from agentkeep.stores.table import ABSENT, Key, Put

DAY = 86_400
DIGEST = hashlib.sha256(b"12345").hexdigest()


@pytest.fixture
def reopen(tmp_path, clock):
    return lambda: local.open_backend(tmp_path / "home", Settings(), clock)


@pytest.fixture
def backend(reopen):
    return reopen()


@pytest.fixture
def state(tmp_path):
    return tmp_path / "home/service"


@pytest.fixture
def uploads():
    return []


@pytest.fixture
def web(reopen, uploads):
    """Through a backend of its own, as when another process serves the URL."""
    return Client(PresignedEndpoint(reopen().objects, uploads.append))


def in_database(state, sql):
    with closing(sqlite3.connect(state / "agentkeep.db")) as connection:
        return connection.execute(sql).fetchall()


def test_everything_is_private_to_its_owner(backend, state):
    backend.objects.put("a/b", b"")
    backend.secrets.put("c/d", "")
    backend.table.transact(Put(Key("p", "s"), {}, ABSENT))
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in [state.parent, *state.parent.rglob("*")]}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_an_object_is_flushed_before_it_gets_its_name_and_its_folders_after(backend, state, monkeypatch):
    flushed, fsync = [], os.fsync

    def recording(descriptor):
        flushed.append((os.fstat(descriptor).st_ino, backend.objects.stat("a/b") is not None))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", recording)
    backend.objects.put("a/b", b"x")
    folder = state / "objects/a"
    [file] = folder.iterdir()
    assert flushed == [(file.stat().st_ino, False), (folder.parent.stat().st_ino, False), (folder.stat().st_ino, True)]


def test_a_full_disk_is_named(backend, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Unavailable, match="No space left") as failure:
        backend.objects.put("k", b"x")
    assert (failure.value.code, backend.objects.stat("k")) == ("disk_full", None)


def test_a_folder_that_has_vanished_is_an_outage_and_not_emptiness(backend, state):
    shutil.rmtree(state)
    for read in (backend.objects.get, backend.objects.stat, backend.objects.scan, backend.secrets.get):
        with pytest.raises(Unavailable):
            read("k")


def test_a_home_that_cannot_be_used_says_why(reopen, state):
    state.parent.write_text("a file")
    with pytest.raises(Unavailable, match="AGENTKEEP_HOME"):
        reopen()
    state.parent.unlink()
    state.mkdir(parents=True)
    (state / "agentkeep.db").write_text("not a database" * 100)
    with pytest.raises(Corrupt, match="damaged"):
        reopen()


def test_the_database_of_a_later_release_is_left_alone(backend, reopen, state):
    in_database(state, "PRAGMA user_version = 99")
    with pytest.raises(Corrupt, match="Upgrade agentkeep"):
        reopen()


def test_a_message_that_keeps_crashing_is_set_aside(backend, clock, state):
    poison, following = QueueMessage("worker", "g", "poison"), QueueMessage("worker", "g", "next")
    backend.queue.send([poison, following])
    seen = []
    for _ in range(MAX_DELIVERIES + 1):
        with suppress(KeyError), backend.queue.receive("worker", 0) as message:
            seen.append(message)
            raise KeyError
    assert seen == [poison] * MAX_DELIVERIES + [following]
    assert in_database(state, "SELECT message FROM dead_letters") == [('["worker","g","poison"]',)]
    clock.advance(15 * DAY)
    local.sweep(backend)
    assert in_database(state, "SELECT message FROM dead_letters") == []


def test_identical_waiting_messages_are_folded_and_each_send_is_announced(backend, state):
    announced = []
    backend.queue.on_send = lambda: announced.append(in_database(state, "SELECT count(*) FROM messages"))
    for body in "aab":
        backend.queue.send([QueueMessage("worker", "g", body)])
    assert announced == [[(1,)], [(1,)], [(2,)]]


def test_the_event_log_is_bounded_and_can_be_followed(backend):
    backend.events.publish([Event("counted", {"n": number}) for number in range(1, MAX_EVENTS + 6)])
    assert backend.events.read()[0] == (6, Event("counted", {"n": 6}))
    assert [number for number, _ in backend.events.read(after=MAX_EVENTS + 3)] == [MAX_EVENTS + 4, MAX_EVENTS + 5]


def test_the_sweep_removes_only_what_has_expired(backend, clock, state):
    for age in ("old", "new"):
        clock.advance(8 * DAY)
        backend.table.transact(
            Put(Key("p", age), {}, ABSENT, expires_at=clock.now() + DAY), Put(Key("q", age), {}, ABSENT)
        )
        backend.events.publish([Event(age, {})])
        for prefix in ("kept", "scratch", "uploads"):
            backend.objects.put(f"{prefix}/{age}/k", b"")
    local.sweep(backend)
    assert [each.key for each in backend.objects.scan("")] == [
        "kept/new/k",
        "kept/old/k",
        "scratch/new/k",
        "uploads/new/k",
    ]
    assert os.listdir(state / "objects/scratch") == ["new"]
    assert in_database(state, "SELECT partition, sort FROM rows ORDER BY 1, 2") == [
        ("p", b"new"),
        ("q", b"new"),
        ("q", b"old"),
    ]
    assert [event.type for _, event in backend.events.read()] == ["new"]


def test_a_url_is_good_only_for_the_request_that_was_signed(backend, web, clock):
    backend.objects.put("a", b"private")
    backend.objects.put("b", b"private")
    url = backend.objects.presign_get("a", seconds=60).url
    changed = [url.replace("/a?", "/b?"), url.replace("expires=", "expires=9"), f"{url}&disposition=x", f"{url}é"]
    assert {web.get(each).status_code for each in [*changed, "/_objects/a", "/_objects/../agentkeep.db"]} == {403}
    assert (web.put(url).status_code, web.delete(url).status_code, web.get(url).data) == (403, 405, b"private")
    backend.objects.delete(["a"])
    assert web.get(url).status_code == 404
    clock.advance(62)
    assert web.get(url).json["code"] == "url_expired"


def test_an_upload_must_have_the_signed_size_and_digest(backend, web, uploads):
    url = backend.objects.presign_put("uploads/k", size=5, sha256=DIGEST).url
    assert web.put(url, data=b"123456").status_code == 403
    assert web.put(url, data=b"54321").json["code"] == "bad_digest"
    cut = web.put(url, data=b"12345", environ_overrides={"wsgi.input": io.BytesIO(b"123")})
    assert cut.json["code"] == "incomplete_body"
    assert (backend.objects.stat("uploads/k"), uploads) == (None, [])

    assert web.put(url, data=b"12345").status_code == 200
    assert web.put(backend.objects.presign_put("scratch/empty", size=0).url).status_code == 200
    assert (backend.objects.get("uploads/k"), uploads) == (b"12345", ["uploads/k"])


@pytest.mark.parametrize(
    ("asked", "status", "content_range", "body"),
    [
        ("bytes=0-0", 206, "bytes 0-0/5", b"1"),
        ("bytes=3-", 206, "bytes 3-4/5", b"45"),
        ("bytes=3-99", 206, "bytes 3-4/5", b"45"),
        ("bytes=-2", 206, "bytes 3-4/5", b"45"),
        ("bytes=5-", 416, "bytes */5", b""),
        ("bytes=3-1", 200, None, b"12345"),
        ("bytes=0-1,3-4", 200, None, b"12345"),
    ],
)
def test_ranges_are_answered_as_s3_does(backend, web, asked, status, content_range, body):
    backend.objects.put("k", b"12345")
    answer = web.get(backend.objects.presign_get("k").url, headers={"Range": asked})
    assert (answer.status_code, answer.headers.get("Content-Range"), answer.data) == (status, content_range, body)

"""The objects' contract, on both backends."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import pytest
import urllib3

from agentkeep.errors import Invalid, TooLarge
from agentkeep.stores.objects import MissingObject

pytestmark = pytest.mark.contract

LARGE = random.Random(1).randbytes(9 * 2**20)


@pytest.fixture
def objects(backend):
    return backend.objects


def keys(objects, prefix=""):
    return [found.key for found in objects.scan(prefix)]


def test_an_object_can_be_written_replaced_and_deleted(objects, clock):
    objects.put("a/b", b"first")
    objects.put("a/b", b"")
    found = objects.stat("a/b")
    assert (objects.get("a/b"), found.key, found.size) == (b"", "a/b", 0)
    assert found.modified_at == pytest.approx(clock.now(), abs=120)
    objects.delete(["a/b", "a/b", "never/there"])
    objects.delete([])
    assert objects.stat("a/b") is None
    for read in (objects.get, objects.open, lambda key: objects.get(key, 3, 0)):
        with pytest.raises(MissingObject):
            read("a/b")


def test_a_range_is_cut_short_at_the_end(objects):
    for data in (b"0123456789", b""):
        objects.put("k", data)
        for start, length in [(0, 3), (4, None), (9, 1), (8, 2**50), (10, 1), (50, None), (0, 0), (3, 0)]:
            assert objects.get("k", start, length) == data[start:][:length], (start, length)


@pytest.mark.parametrize("size", [0, 10, 8 * 2**20, len(LARGE)])
def test_a_stream_is_stored_and_read_in_pieces(objects, size):
    data = LARGE[:size]
    assert objects.put_stream("k", (data[at : at + 2**20] for at in range(0, size, 2**20))) == size
    with objects.open("k") as stream:
        assert (
            hashlib.sha256(stream.read(7) + stream.read(2**20) + stream.read()).digest()
            == hashlib.sha256(data).digest()
        )


@pytest.mark.parametrize("size", [10, len(LARGE)])
def test_a_stream_that_fails_leaves_the_old_object_and_raises_its_own_error(objects, size):
    def failing():
        yield LARGE[:size]
        raise OSError("the source failed")

    objects.put("k", b"old")
    with pytest.raises(OSError, match="the source failed"):
        objects.put_stream("k", failing())
    assert (keys(objects), objects.get("k")) == (["k"], b"old")


def test_keys_are_text_and_not_paths(objects):
    names = ["A", "a", "a b+c%41?#", "a,f", "a,f/x", "a-b", "a/.hidden", "a/b", "a/b/c", "a0", "b/é", "b/😀"]
    for name in reversed(names):
        objects.put(name, name.encode())
    for prefix in ["", "a", "a/", "a/b", "b/é", "c/", "../", "a//"]:
        assert keys(objects, prefix) == [name for name in names if name.startswith(prefix)], prefix
    assert [objects.get(name).decode() for name in names] == names


@pytest.mark.parametrize(
    "key", ["", "/a", "../a", "a/../b", "a//b", "a/", "a\0", "\ud800", "x" * 1001], ids=lambda key: ascii(key[:9])
)
def test_an_unsafe_key_is_refused(objects, key):
    for use in (objects.get, objects.stat, objects.presign_get, lambda key: objects.put(key, b"")):
        with pytest.raises(Invalid):
            use(key)


def test_readers_never_see_half_of_a_write(objects):
    versions = [bytes([number]) * 100_000 for number in range(8)]

    def replace_and_read(data):
        objects.put("deep/down/k", data)
        objects.put(neighbour := f"other/folder/{data[0]}", b"")
        objects.delete([neighbour])
        return objects.get("deep/down/k") in versions

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(replace_and_read, versions * 4))


def test_presigned_urls_need_no_other_credential(objects, service):
    key, data = "scratch/a b+é", b"0123456789"
    upload = objects.presign_put(key, size=10, sha256=hashlib.sha256(data).hexdigest())
    assert urllib3.request("PUT", urljoin(service.url, upload.url), body=data, headers=upload.headers).status == 200
    assert objects.get(key) == data

    url = urljoin(service.url, objects.presign_get(key, filename='é"\r\n.tar').url)
    whole, part = urllib3.request("GET", url), urllib3.request("GET", url, headers={"Range": "bytes=2-4"})
    assert (whole.status, whole.data, part.status, part.data) == (200, data, 206, b"234")
    assert (
        whole.headers["Content-Disposition"]
        == "attachment; filename=\"____.tar\"; filename*=UTF-8''%C3%A9%22%0D%0A.tar"
    )


def test_an_upload_larger_than_one_request_can_carry_is_refused(objects):
    with pytest.raises(TooLarge):
        objects.presign_put("k", size=5 * 2**30 + 1)

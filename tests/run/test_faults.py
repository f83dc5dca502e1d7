"""Mounts under faults that must come at an exact moment, so these drive the client in this process."""

import os

import pytest

from agentkeep.client.mounts import locating, scanning, together, writing
from agentkeep.client.mounts.held import HeldWork
from agentkeep.client.mounts.mount import Mount
from agentkeep.client.run import steps
from agentkeep.errors import Unavailable

pytestmark = pytest.mark.local_only


class Crash(BaseException):
    """Stands for the end of the process: nothing catches it."""


class Desk:
    """A checkout by hand, and the line between it and the service."""

    def __init__(self, client, folder, monkeypatch):
        self.client, self.folder, self.notes, self._monkeypatch = client, folder, [], monkeypatch
        self.mount = Mount(client, folder, self.notes.append)

    def check_out(self, **options):
        info = self.client.agent("scout").info()
        self.mount.check_out(info, locating.one_memory(info, None), **options)

    def append(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write(text)

    def save(self):
        return together.save_mounts([self.mount])[0]

    def retry(self):
        work = HeldWork(self.client, "scout", self.notes.append)
        return work.retry(work.find())

    def after_next(self, route, happening):
        """Let `happening` replace or disturb the answer to the next request for `route`."""
        transport = self.client.transport
        real = transport.json

        def json(method, path, *arguments, **options):
            answer = real(method, path, *arguments, **options)
            if path.endswith(route):
                transport.json = real
                happening(answer)
            return answer

        self._monkeypatch.setattr(transport, "json", json)


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.fixture
def desk(client, memory, tmp_path, monkeypatch):
    memory.save({"log.jsonl": "0\n", "a.md": "one\ntwo\n"}, base=None)
    desk = Desk(client, tmp_path / "desk", monkeypatch)
    desk.check_out()
    return desk


def save_as_another(memory, files):
    memory.save(files, base=memory.checkout()["commit"])


@pytest.mark.parametrize("then", ["save", "retry", "check out and retry"])
def test_a_save_whose_answer_is_lost_takes_effect_once(desk, memory, then):
    desk.append("log.jsonl", "1\n")
    desk.after_next("/commits", raising(Unavailable("The line is cut.", code="service_unreachable")))
    assert desk.save().held

    desk.append("log.jsonl", "2\n")
    if then == "check out and retry":
        desk.check_out(force=True)
    if "retry" in then:
        desk.retry()
    assert desk.save().error is None
    assert (memory.read("log.jsonl"), desk.retry()) == (b"0\n1\n2\n", [])


def test_a_crash_while_the_answer_is_applied_reverts_and_doubles_nothing(desk, memory, monkeypatch):
    save_as_another(memory, {"log.jsonl": "0\ntheirs\n", "a.md": "changed\n", "z.md": "new\n"})
    desk.append("log.jsonl", "mine\n")
    real, written = writing.write, []

    def write(*arguments):
        if len(written) == 2:
            raise Crash
        written.append(arguments)
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(writing, "write", write)
        with pytest.raises(Crash):
            desk.save()

    assert desk.save().error is None
    expected = {"log.jsonl": b"0\ntheirs\nmine\n", "a.md": b"changed\n", "z.md": b"new\n"}
    assert memory.checkout()["files"] == expected
    assert ({path.name: path.read_bytes() for path in desk.folder.iterdir()}, desk.retry()) == (expected, [])


def test_a_crash_during_a_checkout_leaves_a_folder_that_cannot_be_saved(desk, memory, monkeypatch):
    save_as_another(memory, {"a.md": None, "log.jsonl": "0\n1\n"})
    with monkeypatch.context() as patch:
        patch.setattr(writing, "write", raising(Crash()))
        with pytest.raises(Crash):
            desk.check_out()

    assert desk.save().error.code == "mount_detached"
    desk.check_out()
    assert [path.read_text() for path in desk.folder.iterdir()] == ["0\n1\n"]


def test_edits_made_while_a_save_is_under_way_are_kept(desk, memory):
    save_as_another(memory, {"log.jsonl": "0\ntheirs\n", "a.md": "one\ntwo\ntheirs\n"})
    desk.append("log.jsonl", "first\n")

    def edit(_):
        desk.append("log.jsonl", "second\n")
        (desk.folder / "a.md").write_text("ONE\ntwo\n")

    desk.after_next("/commits", edit)
    assert desk.save().held
    desk.save()
    desk.retry()
    assert memory.checkout()["files"] == {"log.jsonl": b"0\ntheirs\nfirst\nsecond\n", "a.md": b"ONE\ntwo\ntheirs\n"}


def test_no_path_in_an_answer_leads_out_of_the_folder(desk, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    hostile = {path: {"text": "x"} for path in ("../outside/a", f"{outside}/b", ".git/hooks/c", "link/d", "a.md/e")}

    def tamper(answer):
        (desk.folder / "link").symlink_to(outside)
        answer["files"] |= hostile | {"../outside/kept": None, "link/kept": None}

    desk.after_next("/memories/default", tamper)
    desk.check_out()
    assert os.listdir(outside) == ["kept"]
    assert sorted(os.listdir(desk.folder)) == ["a.md", "link", "log.jsonl"]
    assert len(desk.notes) == len(hostile)


def test_names_that_the_disk_cannot_tell_apart_are_neither_mixed_nor_deleted(desk, memory, monkeypatch):
    monkeypatch.setattr(writing, "ignores_case", lambda folder: True)
    save_as_another(memory, {"A.md": "upper\n", "Sub/x.md": "1\n", "sub/y.md": "2\n"})
    desk.check_out()
    desk.append("a.md", "three\n")
    desk.save()

    assert sorted(os.listdir(desk.folder)) == ["Sub", "a.md", "log.jsonl"]
    assert ["cannot tell" in note for note in desk.notes] == [True, True]
    assert (memory.read("A.md"), memory.read("sub/y.md")) == (b"upper\n", b"2\n")


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(desk, memory):
    before = (desk.folder / "a.md").stat()
    (desk.folder / "a.md").write_text("ONE\nTWO\n")
    os.utime(desk.folder / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))

    desk.save()
    assert memory.read("a.md") == b"ONE\nTWO\n"


def test_a_run_costs_five_requests_and_reads_only_what_changed(client, memory, tmp_path, monkeypatch):
    memory.save({f"{number}.md": "x\n" for number in range(30)}, base=None, wait=True)

    def run(script):
        plan = steps.Plan("scout", ["sh", "-c", script], mount_root=tmp_path / "mounts")
        assert steps.run(client, plan, os.environ, print).exit_code == 0

    run("sleep 0.05")  # files that were written this instant are not yet trusted by their `stat`
    requests, reads = [], []
    send, read = client.transport.send, scanning._read
    monkeypatch.setattr(client.transport, "send", lambda *a, **k: requests.append(send(*a, **k)) or requests[-1])
    monkeypatch.setattr(scanning, "_read", lambda path, size: reads.append(path) or read(path, size))
    run('echo y >> "$AGENTKEEP_MEMORY_DIR/7.md"')

    assert len(requests) == 5
    assert not any(answer.json().get("files") for answer in requests)
    assert [os.path.basename(path) for path in reads] == ["7.md"]

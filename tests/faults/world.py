"""A whole deployment in one thread: the real functions, client and stores, on a clock that only the test moves.

Every request, message and tick is a new process with cold caches and locks of its own. When one sleeps, or a fault
holds it up, the others run inside that call, which is how they interleave without threads. A search index on disk is
the exception: a process may find the one that an earlier function of its kind left, or none.
"""

import errno
import logging
import math
import os
import random
import resource
import secrets
import shutil
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

import pytest

from agentkeep.client import transport
from agentkeep.client.workspace import remote
from agentkeep.client.workspace.state.database import FolderState
from agentkeep.errors import HostUnreachable, Unavailable
from agentkeep.hosts.local import DiskRemote
from agentkeep.hosts.smart_http import SmartRemote
from agentkeep.jobs import batches, handlers
from agentkeep.local.api_gateway import ApiGateway
from agentkeep.memory import landed
from agentkeep.mirror import clone, lock, pack_store, transitions
from agentkeep.recall import copies, indexing, search
from agentkeep.sessions import log
from agentkeep.stores.clock import Clock
from agentkeep.stores.local.objects import URL_PREFIX
from agentkeep.stores.local.presigned import PresignedEndpoint
from agentkeep.stores.queue import QueueMessage
from agentkeep.stores.settings import Settings
from tests.faults import wire
from tests.faults.injection import Crash, Injector, Process, Watched
from tests.faults.queues import FaultyQueues
from tests.support.backends import local_backend

MINUTE, HOUR = 60, 3600
START = 1_800_000_000
STORES = ("table", "objects", "queue", "secrets", "events")
GIT_CALLS = ("list_branches", "fetch", "push", "check_writable")
_MOST_DELIVERIES = 500
_NEW_DISKS = 0.3


class StillClock(Clock):
    """It also stands in for the `time` module. No sleep is shorter than a second, which keeps polling cheap."""

    def __init__(self, on_sleep):
        self.at = START
        self._on_sleep = on_sleep

    def now(self):
        return self.at

    def sleep(self, seconds):
        self._on_sleep(max(seconds, 1))

    time = monotonic = now


class World(ExitStack):
    """Use it in a `with` block. `backend` is the stores with no faults, and `tamper` can break them for every process.

    The service reaches `repo` by its path, or with `over_http` through the git host.
    """

    def __init__(self, folder, host, seed, *, over_http=False, tamper=None, **settings):
        super().__init__()
        self.folder, self.host, self.random = folder, host, random.Random(seed)
        self.clock, self.injector = StillClock(self.wait), Injector()
        self.queues = FaultyQueues(self.clock)
        self.repo = host.create(files={"README.md": "code\n"})
        self.repo_name = self.repo.url if over_http else str(self.repo.path)
        self.seen_on_host = set()
        self.logged = []
        self._token = os.urandom(16).hex()
        given = {"one_machine": True, "home": str(folder), "admin_token": self._token, "github_api_url": wire.URL}
        self.backend = replace(local_backend(folder, Settings(**given | settings), self.clock), queue=self.queues)
        self._tamper = tamper or (lambda backend: backend)
        self._running = []
        self._disks = random.Random(f"disks {seed}")
        self._ticked_at = START
        self._full_until = math.inf
        self._full = self.enter_context(ExitStack())
        self.patch = self.enter_context(pytest.MonkeyPatch.context()).setattr
        self._isolate(seed)
        self._watch_git_and_disk()
        self._keep_errors()

    def client(self, machine="machine"):
        """A new client process. It is a context manager."""
        return self._as_client(self.folder / machine)

    def wait(self, seconds):
        """Let time pass, and whatever is due by then happen."""
        self.clock.at += seconds
        if self.clock.at >= self._full_until:
            self._full.close()
        if self.clock.at - self._ticked_at >= MINUTE:
            self.tick()
        self.deliver()

    def tick(self):
        """Its messages are delivered as they are sent: to lose one is no more than to miss a tick."""
        self._ticked_at = self.clock.at
        with suppress(Crash, Unavailable), self.queues.reliable(), self._function("tick") as backend:
            handlers.handle_tick(backend, {})

    def deliver(self):
        for _ in range(_MOST_DELIVERIES):
            if (delivery := self.queues.take()) is None:
                return
            succeeded = False
            with suppress(Crash):
                succeeded = self._receive(delivery.message)
            self.queues.finish(delivery, succeeded)
        raise AssertionError(f"The queues never empty: {delivery.message}")

    def recover(self):
        """All the help that a deployment gets: time passes, and the tick runs."""
        for seconds in (2 * MINUTE, 5 * MINUTE, 20 * MINUTE, 3 * HOUR, 3 * HOUR):
            self.wait(seconds)

    def fill_disk(self, seconds):
        """For this long the kernel refuses every write to a file, by the service or by a client."""
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        self._full.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        self._full_until = self.clock.at + seconds
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))

    def push_as_person(self, branch, files, **options):
        commit = self.repo.commit(branch, files, **options)
        self._note_tips()
        return commit

    def _receive(self, message):
        if message.queue == "uploads":
            with suppress(Unavailable), self._function("uploads") as backend:
                handlers.handle_upload(backend, {"Records": [{"s3": {"object": {"key": message.body}}}]})
                return True
            return False
        record = {"messageId": "1", "body": message.body, "attributes": {"MessageGroupId": message.group}}
        with self._function(message.queue) as backend:
            return not batches.handle_messages(backend, {"Records": [record]})["batchItemFailures"]

    def _serve(self, request):
        """API Gateway and S3. If the request was sent again meanwhile, nobody hears the first one's answer."""
        if request[1].path.startswith(URL_PREFIX):
            endpoint = PresignedEndpoint(
                self.backend.objects, lambda key: self.queues.send([QueueMessage("uploads", key, key)])
            )
            return wire.answer_of(endpoint, request)
        answers = []
        with suppress(Crash), self._function("api") as backend:
            self._running[-1].retry = lambda: answers.append(self._serve(request))
            answers.append(wire.answer_of(ApiGateway(backend, None), request))
        return answers[0] if answers else wire.BAD_GATEWAY

    @contextmanager
    def _as_client(self, home):
        with self._process("client") as process:
            yield wire.client_of(process, self._token, home, self._serve)

    @contextmanager
    def _function(self, role):
        with self._process(role) as process:
            stores = {name: Watched(process, name, getattr(self.backend, name), _store_outage) for name in STORES}
            if self._disks.random() < _NEW_DISKS:
                shutil.rmtree(self._disk(), ignore_errors=True)
            yield self._tamper(replace(self.backend, **stores))

    @contextmanager
    def _process(self, role):
        self.clock.at += 0.001
        self._running.append(process := Process(role, self.injector))
        try:
            with pytest.MonkeyPatch.context() as own:
                own.setattr(pack_store, "cache", pack_store.Cache(pack_store.CACHE_BYTES))
                own.setattr(lock, "_locks", WeakValueDictionary())
                own.setattr(landed, "_searches", {})
                own.setattr(log, "_LOCKS", [threading.Lock()])
                yield process
        finally:
            self._running.pop()

    def _disk(self):
        """The running function's /tmp, which no other that is running shares."""
        roles = [process.role for process in self._running] or ["test"]
        return self.folder / "disks" / f"{roles[-1]}-{roles.count(roles[-1])}"

    def _isolate(self, seed):
        """Nothing but the seed may decide what happens."""
        names, jitter = random.Random(f"names {seed}"), random.Random(f"jitter {seed}")
        self.patch(secrets, "token_hex", lambda size: names.randbytes(size).hex())
        self.patch(random, "uniform", jitter.uniform)
        self.patch(copies, "cache_folder", lambda _: self._disk())
        self.patch(ThreadPoolExecutor, "submit", _at_once)
        for module in (transport, remote, transitions, clone, copies, indexing, search):
            self.patch(module, "time", self.clock)

    def _watch_git_and_disk(self):
        for kind in (SmartRemote, DiskRemote):
            for name in GIT_CALLS:
                self.patch(kind, name, self._watched(f"git.{name}", _git_outage, self._noting(getattr(kind, name))))
        self.patch(FolderState, "commit", self._watched("disk.write", _full_disk, FolderState.commit))

    def _watched(self, name, outage, function):
        return lambda *arguments, **keywords: self._running[-1].call(name, outage, function, *arguments, **keywords)

    def _noting(self, function):
        def call(*arguments):
            try:
                return function(*arguments)
            finally:
                self._note_tips()

        return call

    def _note_tips(self):
        tips = (path for path in (self.repo.path / "refs/heads").rglob("*") if path.is_file())
        self.seen_on_host.update(path.read_text().strip() for path in tips)

    def _keep_errors(self):
        handler, logger = logging.Handler(logging.ERROR), logging.getLogger("agentkeep")
        handler.emit = lambda record: self.logged.append(handler.format(record))
        logger.addHandler(handler)
        self.callback(logger.removeHandler, handler)


def _at_once(_, function, *arguments):
    future = Future()
    try:
        future.set_result(function(*arguments))
    except Exception as error:  # noqa: BLE001 (the future hands it on)
        future.set_exception(error)
    return future


_store_outage = partial(Unavailable, "The store did not answer. Try again.", retry_after=1)
_git_outage = partial(HostUnreachable, "The git host cut the connection. Try again later.")
_full_disk = partial(OSError, errno.ENOSPC, os.strerror(errno.ENOSPC))

"""The local stand-ins for Lambda's queue and schedule triggers: threads that call the same handlers."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

from agentkeep.jobs import runner
from agentkeep.jobs.handlers import handle_tick
from agentkeep.stores import local
from agentkeep.stores.backend import Backend
from agentkeep.stores.queue import QueueMessage, QueueName

log = logging.getLogger(__name__)

THREADS: dict[QueueName, int] = {"pusher": 4, "worker": 4}
_SWEEP_SECONDS = 3600
_DRAIN_SECONDS = 5


@runtime_checkable
class Inbox(Protocol):
    def receive(self, queue: QueueName, timeout: float) -> AbstractContextManager[QueueMessage | None]: ...

    def interrupt(self) -> None: ...


class Workers:
    """The threads that run jobs and the tick. A job that the process's end cuts off is still due, and runs again."""

    def __init__(self, backend: Backend) -> None:
        assert isinstance(backend.queue, Inbox)
        self._backend = backend
        self._inbox = backend.queue
        self._threads: list[threading.Thread] = []
        self._starting = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        """Start, unless already started."""
        with self._starting:
            if self._threads or self._stopping.is_set():
                return
            self._spawn("tick", self._tick)
            for queue, count in THREADS.items():
                for _ in range(count):
                    self._spawn(queue, self._consume, queue)

    def stop(self) -> None:
        """Stop, giving what is queued a few seconds to finish."""
        with self._starting:
            self._stopping.set()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for thread in self._threads:
            while thread.is_alive() and time.monotonic() < deadline:
                self._inbox.interrupt()
                thread.join(0.02)

    def _spawn(self, name: str, loop: Callable[..., None], *arguments: object) -> None:
        self._threads.append(threading.Thread(target=loop, args=arguments, name=name, daemon=True))
        self._threads[-1].start()

    def _consume(self, queue: QueueName) -> None:
        while True:
            last_look = self._stopping.is_set()
            try:
                with self._inbox.receive(queue, 0 if last_look else 5) as message:
                    if message:
                        runner.run(self._backend, message.body)
                    elif last_look:
                        return
            except Exception:
                log.exception("A job of the %s crashed", queue)
                if self._stopping.wait(1):
                    return

    def _tick(self) -> None:
        sweep_at = time.monotonic()
        while True:
            try:
                handle_tick(self._backend, {})
                if time.monotonic() >= sweep_at:
                    sweep_at = time.monotonic() + _SWEEP_SECONDS
                    local.sweep(self._backend)
            except Exception:
                log.exception("The tick failed")
            if self._stopping.wait(self._backend.settings.tick_seconds):
                return

"""Giving the service a run's unsaved memory every so often, in case its container vanishes before the run can save."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from agentkeep.client.mounts.mount import Mount
from agentkeep.client.mounts.scanning import Changes
from agentkeep.client.mounts.shelf import Shelf
from agentkeep.client.mounts.state import State, new_id
from agentkeep.errors import AgentkeepError, BadConfig, NotFound

INTERVAL_VARIABLE = "AGENTKEEP_CHECKPOINT_SECONDS"
INTERVAL_SECONDS = 30.0
MAX_INTERVAL_SECONDS = 3600
_LAST_REQUEST_SECONDS = 2


def interval_in(environ: Mapping[str, str]) -> float:
    """The seconds between checkpoints, or 0 for none."""
    text, seconds = environ.get(INTERVAL_VARIABLE, "").strip(), math.nan
    with suppress(ValueError):
        seconds = float(text or INTERVAL_SECONDS)
    if not 0 <= seconds <= MAX_INTERVAL_SECONDS:
        raise BadConfig(
            f"{INTERVAL_VARIABLE} is {text!r}. Write a number of seconds up to {MAX_INTERVAL_SECONDS:,}, or 0 for no "
            "checkpoints."
        )
    return seconds


@contextmanager
def checkpointing(mounts: Sequence[Mount], interval: float) -> Iterator[None]:
    """Send checkpoints for the length of the block. One that is still on its way afterwards does no harm."""
    ended = threading.Event()
    senders = [_Sender(mount, interval) for mount in mounts if interval]
    threads = [threading.Thread(target=sender.run, args=(ended,), daemon=True) for sender in senders]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        ended.set()
        for thread in threads:
            thread.join(_LAST_REQUEST_SECONDS)


class _Sender:
    """Sends one mount's checkpoints. The mount is locked only to read it, so that no save waits for the network."""

    def __init__(self, mount: Mount, interval: float) -> None:
        self._mount, self._interval = mount, interval
        self._sent: tuple[str, Changes] | None = None
        self._warned_of: set[str] = set()

    def run(self, ended: threading.Event) -> None:
        failing = False
        while not ended.wait(self._interval):
            try:
                self._send()
                failing = False
            except (AgentkeepError, OSError) as error:
                self._sent = None
                overtaken = isinstance(error, AgentkeepError) and error.code == "checkpoint_ended"  # by a save
                if not (failing or overtaken or ended.is_set()):
                    self._mount.notify(f"Warning: No checkpoint of {self._mount.folder} could be sent. {error}")
                    failing = True

    def _send(self) -> None:
        with self._mount.working(claimed=True) as state:
            if state is None or state.run != self._mount.run or state.detached:
                return
            earlier = state.checkpoint
            changes = self._unsaved(state) if self._mount.exists else None
        agent, shelf = self._mount.client.agent(state.agent), Shelf(self._mount.client.home)
        if state.outgoing and (held := shelf.find(state.outgoing.id)) and not held.uploaded:
            shelf.upload(held, agent)  # a save failed while the service was down
        if state.checkpoint is None:
            if earlier:
                with suppress(NotFound):
                    agent.held.discard(earlier)
        elif changes is None or self._sent == (state.checkpoint, changes):
            agent.held.renew(state.checkpoint, interval=self._interval)
        else:
            held_info = agent.held.checkpoint(
                state.checkpoint,
                changes,
                memory=state.config.id,
                base=state.base,
                interval=self._interval,
                run=state.run,
                replaces=state.earlier_states,
            )
            if omitted := sorted(set(held_info["omitted"]) - self._warned_of):
                warning = f"Warning: A threat finding keeps {', '.join(omitted)} out of checkpoints."
                self._mount.notify(f"{warning} See: agentkeep check")
                self._warned_of.update(omitted)
            self._sent = state.checkpoint, changes

    def _unsaved(self, state: State) -> Changes:
        """The folder's work, unless just that is held. Its id is stored first, so that its save can end it."""
        before = state.checkpoint, dict(state.index)
        changes = self._mount.scan(state).changes
        if state.outgoing and state.outgoing.held and not state.checkpoint and changes == state.outgoing.files:
            changes = {}
        state.checkpoint = (state.checkpoint or new_id()) if changes else None
        if (state.checkpoint, state.index) != before:
            self._mount.store(state)
        return changes

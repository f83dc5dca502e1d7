"""Agents, people, faults and clean-up in any order, against a model that is a few sets and dicts.

Every writer to memory appends a row of its own to one log, and writes a file of its own. Every writer to the workspace
has its own paths. So whatever the order, the model knows the one right result.
"""

import sys
from contextlib import ExitStack
from itertools import count

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from agentkeep.errors import AgentkeepError, HostUnreachable
from agentkeep.workspace.cleanup import clean
from tests.faults.invariants import check_at_rest, check_host
from tests.faults.scenarios import sync
from tests.faults.scenarios.memory import BRANCH, FOLDER, LOG, append, append_as_person, rows, writers_in
from tests.faults.scenarios.workspace import noise
from tests.faults.trials import run_until_done
from tests.faults.world import HOUR, MINUTE
from tests.support.archives import workspace_of
from tests.support.folders import texts, write

AGENTS, MACHINES = ("scout", "ranger", "tracker"), ("laptop", "runner")
EXCUSES = (AgentkeepError, OSError)

luck = st.none() | st.tuples(st.sampled_from(["crash", "outage"]), st.sampled_from(range(100)))
"""A fault, and how many points into the step it strikes."""


class Fleet(RuleBasedStateMachine):
    def __init__(self, lab):
        super().__init__()
        self._closing = ExitStack()
        self.world = world = self._closing.enter_context(lab.world(snapshots_kept=2, snapshot_days=0))
        self.names = (f"w{number}" for number in count())
        self.host_is_down = False
        self.checked = None
        self.writers, self.memory, self.workspace = ["first"], {}, {"README.md": "code\n"}
        with world.client() as client:
            for name in AGENTS:
                client.create_agent(name, repo=world.repo_name)
            base = append(client.agent("scout").memory(), "first")["commit"]
            self.branch = sync.connect(world, client.agent("scout"), interval_seconds=HOUR)
            sync.git(client.agent("scout"), "sync")
        world.deliver()
        self.mounts = dict.fromkeys(AGENTS, (base, rows("first").encode()))
        self._arm(None)

    @rule(name=st.sampled_from(AGENTS), luck=luck, pushed_at_once=st.booleans())
    def agent_saves_from_its_old_base(self, name, luck, pushed_at_once):
        writer, (base, log) = next(self.names), self.mounts[name]
        change = {LOG: log + rows(writer).encode(), f"{name}.md": writer}
        self._arm(luck)
        saved = run_until_done(
            self.world, lambda agent: agent.memory().save(change, base=base, key=writer), EXCUSES, name
        )
        self.mounts[name] = saved["commit"], (change | saved["files"])[LOG]
        self.writers.append(writer)
        self.memory[f"{name}.md"] = writer.encode()
        if pushed_at_once:
            self.world.deliver()

    @rule(name=st.sampled_from(AGENTS))
    def agent_checks_out_every_acknowledged_write(self, name):
        self._arm(None)
        with self.world.client() as client:
            seen = client.agent(name).memory().checkout()
        writers = writers_in(seen["files"][LOG])
        self.mounts[name] = seen["commit"], seen["files"].pop(LOG)
        assert (seen["files"], seen["stale"]) == (self.memory, self.host_is_down)
        unseen = {writer for writer in self.writers if seen["stale"] and writer.endswith("-by-hand")} - set(writers)
        assert writers == sorted(set(self.writers) - unseen)

    @rule()
    def person_appends_to_the_memory(self):
        self.writers.append(writer := f"{next(self.names)}-by-hand")
        append_as_person(self.world, writer)

    @rule(to_source=st.booleans())
    def person_pushes_code(self, to_source):
        path, text = "source.md" if to_source else "review.md", next(self.names)
        self.world.push_as_person("main" if to_source else self.branch, {path: text})
        self.workspace[path] = text

    @rule(
        machine=st.sampled_from(MACHINES), file=st.sampled_from("ab"), text=st.sampled_from([None, *"xyz"]), luck=luck
    )
    def machine_saves_its_folder(self, machine, file, text, luck):
        """Texts recur, so that a file can return to what it was."""
        folder, path = self.world.folder / f"{machine}-folder", f"{machine}-{file}.md"
        if text is None:  # A folder whose base has expired deletes nothing.
            self._arm(None)
            run_until_done(self.world, lambda agent: agent.workspace.restore(folder), machine=machine)
        write(folder, {f"{machine}.md": machine, path: noise(text, 600)})
        self.workspace |= {f"{machine}.md": machine, path: noise(text, 600)}
        if text is None:
            write(folder, {path: None})
            del self.workspace[path]
        self._arm(luck)
        run_until_done(self.world, lambda agent: agent.workspace.save(folder), EXCUSES, machine=machine)

    @rule(luck=luck)
    def agent_syncs(self, luck):
        key = next(self.names)

        def act(agent):
            try:
                sync.git(agent, "sync", key=key)
            except HostUnreachable:
                if not self.host_is_down:
                    raise

        self._arm(luck)
        run_until_done(self.world, act, EXCUSES)

    @rule(down=st.booleans())
    def host_goes_down_or_returns(self, down):
        self.host_is_down = down

    @rule(fate=st.sampled_from([[0], [], [0, 0], [10 * MINUTE]]))
    def messages_are_lost_doubled_or_late(self, fate):
        self.world.queues.fate = fate.copy

    @rule(seconds=st.sampled_from([0, MINUTE, HOUR + MINUTE]), luck=luck)
    def time_passes_with_its_pushes_syncs_compaction_and_sweeps(self, seconds, luck):
        self._arm(luck)
        self.world.wait(seconds)

    @rule()
    def workspace_is_cleaned(self):
        clean(workspace_of(self.world.backend))

    @invariant()
    def the_host_is_sound_and_has_lost_no_commit(self):
        if self.checked != self.world.seen_on_host:
            check_host(self.world)
            self.checked = set(self.world.seen_on_host)

    def teardown(self):
        with self._closing:
            if sys.exception() is None:
                self._check_the_end()

    def _check_the_end(self):
        world = self.world
        world.injector.plan = None
        world.recover()
        check_at_rest(world)
        check_host(world)
        on_host = {path.removeprefix(f"{FOLDER}/"): content for path, content in world.repo.files(BRANCH).items()}
        assert writers_in(on_host.pop(LOG)) == sorted(self.writers)
        assert on_host == self.memory
        with world.client("inspector") as client:
            client.agent("scout").workspace.restore(restored := world.folder / "restored")
            assert sync.status_of(client.agent("scout"))["state"] == "green"
        in_git = {path: content.decode() for path, content in world.repo.files(self.branch).items()}
        assert texts(restored) == in_git
        assert {path: text for path, text in in_git.items() if path != ".gitignore"} == self.workspace

    def _arm(self, luck):
        kind, offset = luck or (None, -1)
        at = len(self.world.injector.points) + offset

        def plan(point, process, outage):
            if point.number == at and kind == "crash":
                process.crash()
            if point.number == at or (self.host_is_down and point.call.startswith("git.")):
                raise outage()

        self.world.injector.plan = plan


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_any_order_of_saves_pushes_syncs_faults_and_clean_up_ends_as_the_model_says(lab):
    examples, steps = (200, 60) if lab.long else (10, 40)
    settings = hypothesis.settings(
        max_examples=examples, stateful_step_count=steps, derandomize=False, phases=[hypothesis.Phase.generate]
    )
    run_state_machine_as_test(hypothesis.seed(lab.seed)(lambda: Fleet(lab)), settings=settings)

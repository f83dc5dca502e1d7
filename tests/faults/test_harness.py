"""The harness reaches what it claims to, and fails when it should."""

from dataclasses import replace

import pytest

from agentkeep.errors import Corrupt
from agentkeep.stores.table import Put
from tests.faults.injection import Crash, Injector, Process, Watched
from tests.faults.invariants import check_host
from tests.faults.scenarios import memory, records, sync
from tests.faults.world import STORES


class Broken:
    def __init__(self, store, **methods):
        self.__dict__.update(methods, _store=store)

    def __getattr__(self, name):
        return getattr(self._store, name)


def tearing_transactions(backend):
    """Applies a transaction's writes one at a time."""

    def transact(*writes):
        for write in writes:
            backend.table.transact(write)

    return replace(backend, table=Broken(backend.table, transact=transact))


def forgetting_jobs(backend):
    """Never lists a row as due, so only a message can start a job."""

    def transact(*writes):
        backend.table.transact(*(replace(each, due_at=None) if isinstance(each, Put) else each for each in writes))

    return replace(backend, table=Broken(backend.table, transact=transact))


def test_a_process_that_crashed_can_clean_nothing_up():
    written = []
    process = Process("api", Injector(plan=lambda point, process, _: point.side == "after" and process.crash()))
    store = Watched(process, "list", written, None)
    for entry in ("work", "clean-up"):
        with pytest.raises(Crash):
            store.append(entry)
    assert written == ["work"]


def test_every_store_and_the_git_host_has_a_point_before_and_after_each_call(lab):
    points = [*lab.points(sync.AutoSync), *lab.points(records.Purge)]
    before, after = (sorted(point.call for point in points if point.side == side) for side in ("before", "after"))
    assert before == after
    assert {call.partition(".")[0] for call in before} >= {*STORES, "git"}
    assert {point.role for point in points} == {"client", "api", "pusher", "worker"}


def test_a_seed_gives_the_same_calls_each_time(lab):
    assert lab.points(memory.PushOntoMovedBranch) == lab.points(memory.PushOntoMovedBranch)


@pytest.mark.parametrize(
    ("scenario", "tamper", "finding"),
    [
        (records.Append, tearing_transactions, "missing or damaged"),
        (memory.StaleSave, forgetting_jobs, "still not pushed"),
    ],
)
def test_a_broken_store_that_passes_without_faults_is_caught(lab, scenario, tamper, finding):
    points = {point.moment: point for point in lab.points(scenario, tamper=tamper)}.values()
    with pytest.raises((AssertionError, Corrupt), match=finding):
        [lab.trial(scenario, "crash", point, tamper=tamper) for point in points]


def test_a_force_push_is_caught(lab):
    with lab.arranged(memory.StaleSave) as scenario:
        check_host(scenario.world)
        scenario.world.push_as_person(memory.BRANCH, {"a.md": "a\n"}, parent=scenario.base)
        with pytest.raises(AssertionError, match="no longer reachable"):
            check_host(scenario.world)

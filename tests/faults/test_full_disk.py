"""What people are told when a disk is full. The sweeps show that nothing is lost, at whichever call it fills."""

import pytest

from agentkeep.errors import Unavailable
from tests.faults.scenarios import memory, records, workspace
from tests.faults.trials import judge, play
from tests.faults.world import MINUTE
from tests.support.folders import texts


def test_a_checkout_with_no_room_for_its_fetch_is_served_stale_and_says_why(lab):
    with lab.arranged(memory.PushOntoMovedBranch, over_http=False) as scenario:
        scenario.world.fill_disk(MINUTE)
        with scenario.world.client() as client:
            seen = client.agent("scout").memory().checkout()
        scenario.world.wait(MINUTE)
        assert (seen["stale"], seen["commit"]) == (True, scenario.base)
        assert "Free some space" in " ".join(seen["warnings"])
        play(scenario, None)


def test_a_push_with_no_room_for_its_fetch_is_no_crash_and_follows_by_itself(lab):
    with lab.arranged(memory.PushOntoMovedBranch, over_http=False) as scenario:
        with scenario.world.client() as client:
            scenario.act(client.agent("scout"))
        scenario.world.fill_disk(15 * MINUTE)
        for _ in range(8):
            scenario.world.wait(2 * MINUTE)
        judge(scenario)


def test_a_full_database_refuses_writes_by_name_and_keeps_answering_reads(lab):
    turn = {"role": "user", "content": "word " * 10_000}
    with lab.arranged(records.Append) as scenario, scenario.world.client() as client:
        session, database = client.agent("scout").sessions["talk"], scenario.world.backend.table._database
        session.append([turn], key="first")
        database.read("PRAGMA max_page_count = 1")  # SQLite raises that to the pages in use
        with pytest.raises(Unavailable, match="Free some space") as refusal:
            session.append([turn], key="second")
        assert refusal.value.code == "disk_full"
        assert list(session.messages()) == [turn]
        database.read("PRAGMA max_page_count = 1000000")
        assert session.append([turn], key="second")["message_count"] == 2


def test_a_restore_onto_a_full_disk_fails_and_leaves_no_half_file(lab):
    with lab.arranged(workspace.Restore) as scenario:
        before = texts(scenario.folder)

        def fill_once_the_download_begins(point, process, outage):
            if point.call.startswith("GET /_objects/"):
                scenario.world.fill_disk(MINUTE)

        scenario.world.injector.plan = fill_once_the_download_begins
        with scenario.world.client() as client, pytest.raises(OSError, match="too large"):
            client.agent("scout").workspace.restore(scenario.folder)
        scenario.world.wait(MINUTE)
        assert all(
            text in (before.get(path), scenario.files.get(path)) for path, text in texts(scenario.folder).items()
        )
        play(scenario, None)

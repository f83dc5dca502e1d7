import secrets

import pytest

from tests.support.memories import wire

ID = "change-0001"


def test_a_held_change_is_saved_once_from_its_own_base(memory, stored):
    base = memory.save({"log.jsonl": "1\n"}).ok()["commit"]
    assert memory.hold(ID, {"log.jsonl": "1\n2\n"}, base)["paths"] == ["log.jsonl"]
    assert memory.agent.get("").ok()["storage_bytes"] > 0
    memory.save({"log.jsonl": "1\n3\n"}).ok()

    retried = memory.agent.post(f"/held/{ID}/retry", wait="push").ok()

    assert (retried["held"]["state"], retried["pushed"], stored()) == ("saved", True, {"log.jsonl": "1\n3\n2\n"})
    assert memory.hold(ID, {"log.jsonl": "1\n2\n"}, base)["state"] == "saved"
    memory.agent.post(f"/held/{ID}/retry").refused(409, "held_saved")
    assert (memory.agent.get("/held").ok()["held"], memory.agent.get("").ok()["storage_bytes"]) == ([], 0)


def test_a_change_whose_save_did_land_is_not_held(memory):
    memory.send({"log.jsonl": "1\n"}, None, key=ID).ok()

    assert memory.hold(ID, {"log.jsonl": "1\n"}, None)["state"] == "saved"


def test_a_file_with_a_secret_is_left_out_and_can_follow_later(memory, backend, stored):
    secret = "gh" + "p_" + secrets.token_hex(18)

    assert memory.hold(ID, {"log.jsonl": "1\n", "key.md": secret}, None)["omitted"] == ["key.md"]
    assert all(secret.encode() not in backend.objects.get(each.key) for each in backend.objects.scan("agents/"))
    assert memory.agent.get(f"/held/{ID}").ok()["files"] == wire({"log.jsonl": "1\n"})

    assert memory.agent.post(f"/held/{ID}/retry").ok()["held"]["state"] == "held"
    assert memory.agent.get(f"/held/{ID}").ok()["saved"] == ["log.jsonl"]
    corrected = {"files": wire({"log.jsonl": "1\n", "key.md": "removed\n"})}
    retried = memory.agent.post(f"/held/{ID}/retry", corrected, wait="push").ok()
    assert retried["held"]["state"] == "saved"
    assert "log.jsonl" in retried["warnings"][0]
    assert stored() == {"log.jsonl": "1\n", "key.md": "removed\n"}


def test_a_retry_that_is_refused_stays_held_until_it_is_discarded(memory):
    memory.hold(ID, {"big.md": "x" * 20_000}, None)

    memory.agent.post(f"/held/{ID}/retry").refused(422, "rules_broken")
    assert [each["id"] for each in memory.agent.get("/held").ok()["held"]] == [ID]

    assert memory.agent.delete(f"/held/{ID}").ok()["state"] == "discarded"
    assert memory.hold(ID, {"big.md": "x" * 20_000}, None)["state"] == "discarded"


@pytest.mark.slow
@pytest.mark.parametrize("first", ["# Notes\n", None], ids=["a file", "an empty memory"])
def test_three_changes_held_at_the_size_limit_all_arrive_beside_later_saves(memory, first):
    memory.configure(max_file_size=20)
    base = first and memory.save({"notes.md": first}).ok()["commit"]
    notes = [f"- what run {number} learnt" for number in range(3)]
    for number, note in enumerate(notes):
        memory.send({"notes.md": f"# Notes\n{note}\n"}, base).refused(422)
        memory.hold(f"change-{number}", {"notes.md": f"# Notes\n{note}\n"}, base)
    memory.save({"notes.md": "# Notes\n- later\n"}).ok()
    memory.configure(max_file_size=1000)

    preview = memory.agent.post("/held/change-0/retry", dry_run=True).ok()
    assert (f"+{notes[0]}" in preview["diff"], len(memory.held())) == (True, 3)
    for held_id in memory.held():
        assert memory.agent.post(f"/held/{held_id}/retry").ok()["overridden"] == []

    assert memory.texts()["notes.md"].splitlines() == ["# Notes", "- later", *notes]

"""Everything at once: savers, checkouts, pushers and compaction in two instances, against a host that keeps failing."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from agentkeep.mirror.compaction import compact_mirror
from agentkeep.mirror.due_index import oldest_unpushed_seconds
from tests.support.backends import local_backend

SAVERS, SAVES = 4, 12


@pytest.mark.slow
@pytest.mark.local_only
@pytest.mark.parametrize("seed", range(2))
def test_every_acknowledged_row_reaches_the_host_exactly_once(branch, repo, host, tmp_path, seed):
    elsewhere = local_backend(tmp_path / "elsewhere", branch.backend.settings, branch.backend.clock)
    instances, done = [branch, replace(branch, backend=elsewhere)], threading.Event()
    for instance in instances:
        instance.refresh()

    def save(number):
        instance, chance = instances[number % 2], random.Random(f"{seed} {number}")
        for count in range(SAVES):
            if chance.random() < 0.3:
                host.fail(chance.choice([503, "cut", "lose-answer", "empty"]), times=1)
            mirror = instance.refresh().mirror
            assert not (mirror.trouble and mirror.trouble.needs_choice)
            rows = instance.files(mirror.head).get("log.jsonl", b"") if mirror.head else b""
            instance.save({"log.jsonl": rows + f'"{number} {count}"\n'.encode()}, base=mirror.head)

    def work(instance):
        while not done.wait(0.01):
            instance.push()
            compact_mirror(instance.backend, instance.key.digest)

    with ThreadPoolExecutor(SAVERS + 2) as pool:
        workers = [pool.submit(work, instance) for instance in instances]
        try:
            list(pool.map(save, range(SAVERS)))
        finally:
            done.set()
        for worker in workers:
            worker.result()
    host.heal()
    for instance in instances:
        instance.backend.clock.advance(600)
        assert instance.push() is None
        assert oldest_unpushed_seconds(instance.backend) == 0

    rows = repo.files(branch.name)["log.jsonl"].decode().splitlines()
    assert sorted(rows) == sorted(f'"{number} {count}"' for number in range(SAVERS) for count in range(SAVES))
    repo.fsck()

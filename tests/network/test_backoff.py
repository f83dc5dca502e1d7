from agentkeep.backoff import backoff


def test_a_pause_doubles_up_to_the_longest_however_many_retries_there_were():
    assert [backoff(retries, 2, 10, jitter=0) for retries in (0, 1, 2, 3, 10**6)] == [2, 4, 8, 10, 10]


def test_jitter_only_shortens_a_pause_and_by_no_more_than_its_share():
    pauses = {backoff(9, 1, 100, jitter=0.2) for _ in range(100)}
    assert 80 <= min(pauses) < max(pauses) <= 100

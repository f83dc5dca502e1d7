"""The queues' contract, on both backends."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkeep.errors import TooLarge
from agentkeep.stores.queue import QueueMessage
from tests.support.work import eventually

pytestmark = pytest.mark.contract


@pytest.fixture
def queue(backend):
    return backend.queue


def take(queue, name="worker", timeout=0):
    with queue.receive(name, timeout) as message:
        return message


def test_messages_of_a_group_arrive_in_order_on_their_own_queue(queue):
    sent = [QueueMessage("worker", "any text: é\n\ud800" * 50, f"é {number}") for number in range(25)]
    queue.send([*sent[:5], QueueMessage("pusher", "", "push"), *sent[5:]])
    queue.send([])
    assert list(iter(lambda: take(queue), None)) == sent
    assert take(queue, "pusher") == QueueMessage("pusher", "", "push")


def test_a_message_identical_to_one_in_hand_is_still_delivered(queue):
    message = QueueMessage("worker", "g", "look")
    queue.send([message])
    with queue.receive("worker", 0):
        queue.send([message])
    assert (take(queue), take(queue)) == (message, None)


def test_a_busy_group_holds_up_only_itself(queue):
    queue.send(
        [QueueMessage("worker", "busy", "1"), QueueMessage("worker", "busy", "2"), QueueMessage("worker", "free", "3")]
    )
    with queue.receive("worker", 0) as first:
        assert (first.body, take(queue).body, take(queue)) == ("1", "3", None)
    assert take(queue).body == "2"


def test_a_message_whose_receiver_crashed_comes_again_before_the_next(queue):
    queue.send([QueueMessage("worker", "g", "1"), QueueMessage("worker", "g", "2")])
    with pytest.raises(KeyError, match="1"), queue.receive("worker", 0) as message:
        raise KeyError(message.body)
    assert [take(queue).body, take(queue).body] == ["1", "2"]


def test_a_waiting_receiver_gets_what_is_sent_and_can_be_interrupted(queue):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(take, queue, timeout=120)
        queue.send([QueueMessage("worker", "g", "wake up")])
        assert waiting.result(60).body == "wake up"
        waiting = pool.submit(take, queue, timeout=120)
        eventually(lambda: queue.interrupt() or waiting.done())
        assert waiting.result() is None


def test_competing_receivers_take_each_message_once_and_in_its_turn(queue):
    queue.send([QueueMessage("worker", group, str(number)) for number in range(10) for group in "abc"])
    in_hand = {group: threading.Lock() for group in "abc"}
    seen = {group: [] for group in "abc"}

    def drain(_):
        while True:
            with queue.receive("worker", 0) as message:
                if message is None:
                    return
                assert in_hand[message.group].acquire(blocking=False)
                threading.Event().wait(0.002)
                seen[message.group].append(int(message.body))
                in_hand[message.group].release()

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(drain, range(5)))
    assert seen == {group: list(range(10)) for group in "abc"}


def test_large_messages_are_split_over_requests_and_an_oversized_one_sends_nothing(queue):
    queue.send([QueueMessage("worker", "g", str(number) * 150_000) for number in range(8)])
    with pytest.raises(TooLarge):
        queue.send([QueueMessage("worker", "g", "small"), QueueMessage("worker", "g", "x" * 300_000)])
    assert [message.body[0] for message in iter(lambda: take(queue), None)] == list("01234567")

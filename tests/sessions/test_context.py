"""Folding: the context always fits, stays recent, and never parts a call from its result."""

import random
import threading
from dataclasses import replace

import pytest

from agentkeep.errors import Invalid, TooLarge, Unavailable
from agentkeep.sessions import tokens
from agentkeep.sessions.folding import MAX_CONTEXT_MESSAGES
from tests.support.conversations import EXCHANGES, chat_exchange, numbered, said
from tests.support.work import settle

each_shape = pytest.mark.parametrize("exchange", EXCHANGES)


def fitting(session):
    context = session.context()
    counted = tokens.of_text(context["summary"] or "") + sum(map(tokens.of_message, context["messages"]))
    assert context["tokens"] == counted <= context["context_limit"]
    return context


def test_folding_starts_at_eighty_percent_and_leaves_the_log_alone(agent):
    session = agent.sessions.create(context_limit=1000)
    assert not session.append(numbered(0, 79), token_counts=[10] * 79)["folded"]
    assert (session.context()["summary"], session.context()["tokens"]) == (None, 790)
    assert session.append(numbered(79, 80), token_counts=[10])["folded"]
    context = session.context()
    assert context["messages"] == numbered(44, 80)
    assert context["summary"].startswith("[Automatic digest of 44 earlier messages]\nIt began with user: message 0\n")
    assert context["summary"].endswith("#43 user: message 43")
    assert (context["summary_source"], list(session.messages())) == ("digest", numbered(0, 80))


@each_shape
def test_a_cut_that_would_fall_inside_an_exchange_moves_past_it(agent, exchange):
    session, pair = agent.sessions.create(context_limit=1000), exchange(["a", "b"], "ok")
    counts = [400, 300, *[1] * (len(pair) - 1), 100]
    session.append([said("old"), *pair, said("new", "assistant")], token_counts=counts)
    assert session.context()["messages"] == [said("new", "assistant")]
    session.append(pair, token_counts=counts[1:-1])
    session.append([], summary="Earlier.")
    session.change(context_limit=400)
    assert session.context()["messages"] == pair


@pytest.mark.slow
@each_shape
@pytest.mark.local_only
@pytest.mark.parametrize("limit", [20, 400, 2500])
def test_a_long_random_conversation_always_fits_and_keeps_exchanges_whole(agent, exchange, limit):
    chance, session = random.Random(limit), agent.sessions.create(context_limit=limit)
    log, starts = [], set()
    for number in range(25):
        text = chance.choice("x字") * chance.choice([5, 5, 60, 60, 300, 4 * limit])
        ids = [f"call_{number % 3}_{n}" for n in range(chance.randint(1, 3))]
        unit = exchange(ids, text) if chance.random() < 0.6 else [said(text)]
        starts.add(len(log))
        split = chance.randint(1, len(unit)) if limit > 1000 or exchange.__name__ != "responses_exchange" else len(unit)
        for part in (unit[:split], unit[split:]):
            session.append(part)
            log += part
            context = fitting(session)
            assert context["verbatim_from"] in starts | {len(log)}
            assert context["messages"] == log[context["verbatim_from"] :]
        if sum(map(tokens.of_message, unit)) <= limit - 12:
            assert context["messages"][-len(unit) :] == unit
    assert context["summary"]
    assert list(session.messages()) == log


@each_shape
@pytest.mark.local_only
def test_an_exchange_past_the_limit_is_folded_whole_and_quoted(agent, exchange):
    session = agent.sessions.create(context_limit=2000)
    session.append([said("Read it."), *exchange(["a"], "The answer is 42. " * 5000)])
    context = fitting(session)
    assert context["messages"] == []
    assert "Tools called: read x1" in context["summary"]
    assert "tool result: The answer is 42." in context["summary"]


@pytest.mark.local_only
def test_a_call_that_awaits_its_result_is_kept_while_older_history_folds(agent):
    session, (call, result) = agent.sessions.create(context_limit=1000), chat_exchange(["a"], "ok")
    session.append([said("old"), call, said("still there?")], token_counts=[400, 300, 150])
    assert session.context()["messages"] == [call, said("still there?")]
    session.append([result])
    assert session.context()["messages"] == [call, said("still there?"), result]


@pytest.mark.local_only
@pytest.mark.parametrize("gone", ["folded", "reset"])
def test_a_result_whose_call_is_gone_is_folded_too(agent, gone):
    session, (call, result) = agent.sessions.create(context_limit=1000), chat_exchange(["a"], "late")
    if gone == "folded":
        session.append([call, *numbered(0, 100)])
    else:
        session.append([call])
        session.reset()
    session.append([result, said("next")])
    context = fitting(session)
    assert context["messages"] == [said("next")]
    assert context["summary"].endswith("tool result: late")


@pytest.mark.local_only
def test_messages_of_no_known_shape_fold_without_fault(agent):
    session, odd = agent.sessions.create(context_limit=300), [None, 7, "\ud83d\0", [], [None, {"type": 1}], {"a": {}}]
    names = ("role", "type", "content", "tool_calls", "function_call", "tool_call_id", "message", "output")
    session.append([{name: value} for name in names for value in odd] + [dict.fromkeys(names, each) for each in odd])
    assert fitting(session)["summary_source"] == "digest"


@pytest.mark.local_only
def test_counts_of_zero_cannot_make_a_context_endless(agent):
    session = agent.sessions.create()
    session.append([{}] * (MAX_CONTEXT_MESSAGES + 1), token_counts=[0] * (MAX_CONTEXT_MESSAGES + 1))
    assert 0 < len(session.context()["messages"]) < MAX_CONTEXT_MESSAGES


def test_the_callers_summary_replaces_the_digest_until_more_is_folded(agent):
    session = agent.sessions.create(context_limit=1000)
    session.append(numbered(0, 80), summary="They counted to eighty.")
    context = fitting(session)
    assert (context["summary"], context["summary_source"]) == ("They counted to eighty.", "caller")
    session.append(numbered(80, 200))
    context = fitting(session)
    assert context["summary"].startswith(
        f"They counted to eighty.\n\n[Automatic digest of {context['verbatim_from'] - 80} earlier messages]"
    )


@pytest.mark.local_only
def test_a_caller_can_fold_early_but_not_inside_an_exchange(agent):
    session, pair = agent.sessions.create(context_limit=1000), chat_exchange(["a"], "ok")
    session.append([said("old"), *pair])
    session.summarise("A file was read.", through=2)
    assert (fitting(session)["summary"], fitting(session)["messages"]) == ("A file was read.", pair)
    with pytest.raises(Invalid, match="runs from 0 to 3"):
        session.summarise("Too far.", through=4)
    with pytest.raises(TooLarge, match="room for 200"):
        session.append([said("not stored")], summary="x" * 900)
    assert session.info()["message_count"] == 3


class ScriptedModel:
    def __init__(self):
        self.prompts, self.asked, self.may_answer, self.failing = [], threading.Event(), threading.Event(), False

    def complete(self, system, prompt, max_tokens):
        self.prompts.append(prompt)
        self.asked.set()
        assert self.may_answer.wait(60)
        if self.failing:
            raise Unavailable("Bedrock is throttling.")
        return f"Summary {len(self.prompts)}." + " more" * 5000


class TestWithAModel:
    @pytest.fixture
    def backend(self, backend):
        return replace(backend, model=ScriptedModel())

    def test_each_summary_builds_on_the_last(self, agent, backend):
        backend.model.may_answer.set()
        session = agent.sessions.create(context_limit=1000)
        for start in (0, 100):
            session.append(numbered(start, start + 100))
            settle(backend)
        context = fitting(session)
        assert (context["summary"][:10], context["summary_source"]) == ("Summary 2.", "model")
        assert "Automatic digest" not in context["summary"]
        assert "message 0\n" in backend.model.prompts[0]
        assert "Summary 1." in backend.model.prompts[1]
        assert "message 0\n" not in backend.model.prompts[1]

    def test_a_model_that_hangs_and_then_fails_never_blocks_a_turn(self, agent, backend):
        session, backend.model.failing = agent.sessions.create(context_limit=1000), True
        session.append(numbered(0, 100))
        assert backend.model.asked.wait(60)
        session.append([said("meanwhile")])
        assert fitting(session)["messages"][-1] == said("meanwhile")
        backend.model.may_answer.set()
        settle(backend)
        context = fitting(session)
        assert (context["summary_source"], context["model_failure"]) == ("digest", "Bedrock is throttling.")

    def test_a_summary_that_arrives_after_a_reset_is_dropped(self, agent, backend):
        session = agent.sessions.create(context_limit=1000)
        session.append(numbered(0, 100))
        assert backend.model.asked.wait(60)
        agent.reset()
        backend.model.may_answer.set()
        settle(backend)
        assert session.context()["summary"] is None

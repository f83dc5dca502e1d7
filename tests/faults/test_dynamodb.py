"""Whole scenarios on the DynamoDB table and boto3's own retries, while requests are throttled, clash or get cut."""

import json
from dataclasses import replace
from functools import partial

import pytest
from botocore import endpoint
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ConnectionClosedError
from botocore.httpsession import URLLib3Session

from agentkeep.errors import AgentkeepError
from agentkeep.stores.aws import Clients
from agentkeep.stores.aws.table import DynamoTable
from agentkeep.stores.settings import Settings
from agentkeep.stores.table import ABSENT, Add, Key, Put
from tests.faults.scenarios import SCENARIOS, records
from tests.faults.trials import arrange, play
from tests.support.backends import aws_backend

WRITES = ("PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems")


class FaultyDynamo:
    """Decides each request's fate just before boto3 sends it. As DynamoDB does and moto does not, it answers a
    transaction whose token it has seen succeed without applying it again.
    """

    def __init__(self, aws, clock):
        clients = Clients(aws.environ)
        clients.dynamodb.meta.events.register("before-send", self._meet)
        self.table = DynamoTable(clients, aws.environ["AGENTKEEP_TABLE"], clock)
        self.fate = lambda call: None
        self.met = []
        self._http = URLLib3Session()
        self._applied = set()

    def _meet(self, request, **_):
        call, sent = request.headers["X-Amz-Target"].decode().partition(".")[2], json.loads(request.body)
        token = sent.get("ClientRequestToken")
        if token in self._applied:
            return _answer(200)
        self.met.append(fate := self.fate(call))
        if fate == "throttled":
            return _answer(400, __type="ThrottlingException")
        if fate == "clash" and token:
            reasons = [{"Code": "TransactionConflict"} for _ in sent["TransactItems"]]
            return _answer(400, __type="TransactionCanceledException", CancellationReasons=reasons)
        if fate == "clash":
            return _answer(400, __type="TransactionConflictException")
        answer = self._http.send(request)
        if token and answer.status_code == 200:
            self._applied.add(token)
        if fate == "answer lost":
            raise ConnectionClosedError(endpoint_url=request.url)
        return _answer(500, __type="InternalServerError") if fate == "landed, yet 500" else answer


def _answer(status, **body):
    answer = AWSResponse("", status, {}, None)
    answer._content = json.dumps(body).encode()
    return answer


@pytest.fixture
def no_backoff(clock, monkeypatch):
    monkeypatch.setattr(endpoint, "time", clock)
    monkeypatch.setattr(clock, "sleep", lambda seconds: None)


def random_fault(world, call):
    """For as long as the scenario is being played."""
    if not world.injector.plan or world.random.random() > (0.5 if call in WRITES else 0.1):
        return None
    return world.random.choice(
        ["throttled", "clash", "answer lost", "landed, yet 500"] if call in WRITES else ["throttled"]
    )


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.usefixtures("no_backoff")
def test_throttling_clashes_and_lost_answers_lose_and_double_nothing(lab, clock):
    fates = set()
    suited = [each for each in SCENARIOS if not issubclass(each, records.Purge)]  # those read SQLite
    for scenario in lab.choose(suited, 3):
        with aws_backend(Settings(), clock) as aws, lab.world(**scenario.settings) as world:
            dynamo = FaultyDynamo(aws, world.clock)
            dynamo.fate = partial(random_fault, world)
            world.backend = replace(world.backend, table=dynamo.table)
            play(arrange(scenario, world), lambda *_: None, excuses=(AgentkeepError,))
            fates.update(dynamo.met)
    assert fates > {None}


@pytest.mark.parametrize("write", [Put(Key("p", "a"), {"value": 1}, ABSENT), Add(Key("p", "a"), 1)], ids=["put", "add"])
@pytest.mark.usefixtures("no_backoff")
def test_a_write_that_landed_unheard_and_then_clashed_is_neither_doubled_nor_called_lost(clock, write):
    with aws_backend(Settings(), clock) as aws:
        dynamo, fates = FaultyDynamo(aws, clock), ["answer lost", "clash"]
        dynamo.fate = lambda call: fates.pop(0) if fates else None
        dynamo.table.transact(write)
        assert dynamo.table.get(write.key).data == {"value": 1}

"""What AWS does and moto does not, staged by a proxy between real boto3 and moto."""

import json
from urllib.parse import parse_qs, urlsplit

import boto3
import pytest
import urllib3

from agentkeep.errors import BadConfig, Corrupt, Unavailable
from agentkeep.stores import aws
from agentkeep.stores.aws import queue as sqs_queue
from agentkeep.stores.aws.objects import PART_BYTES
from agentkeep.stores.aws.secrets import ADMIN_TOKEN_CACHE_SECONDS
from agentkeep.stores.events import Event
from agentkeep.stores.queue import QueueMessage
from agentkeep.stores.settings import Settings
from agentkeep.stores.table import ABSENT, PRESENT, Add, ConditionFailed, Delete, Key, Put
from tests.support.backends import aws_backend
from tests.support.loopback import Answer, LoopbackServer
from tests.support.work import eventually

A, B = Key("p", "a"), Key("p", "b")


class Proxy(LoopbackServer):
    """Each of `faults` answers one request. It is given a function that asks moto."""

    def __init__(self, moto):
        super().__init__()
        self.moto, self.faults = moto, []

    def answer(self, request):
        def forward():
            headers = {name: value for name, value in request.headers.items() if name != "Expect"}
            url = self.moto.environ["AWS_ENDPOINT_URL"] + request.path
            reply = urllib3.request(request.method, url, body=request.body, headers=headers, retries=False)
            return Answer(reply.status, reply.data, {k: v for k, v in reply.headers.items() if k != "Content-Length"})

        return self.faults.pop(0)(forward) if self.faults else forward()

    def calls(self):
        return [request.headers["X-Amz-Target"].partition(".")[2] for request in self.requests]


def lose_answer(forward):
    forward()


def answering(status, **body):
    return lambda forward: Answer(status, json.dumps(body).encode())


def cancelled(*codes):
    return answering(400, __type="TransactionCanceledException", CancellationReasons=[{"Code": code} for code in codes])


@pytest.fixture
def moto(clock):
    with aws_backend(Settings(), clock) as resources:
        yield resources


@pytest.fixture
def proxy(moto):
    with Proxy(moto) as running:
        yield running


@pytest.fixture
def backend(moto, proxy, clock, monkeypatch):
    monkeypatch.setattr(clock, "sleep", lambda seconds: None)
    return aws.open_backend(moto.environ | {"AWS_ENDPOINT_URL": proxy.url}, Settings(), clock)


def test_a_missing_variable_is_named(moto, clock):
    with pytest.raises(BadConfig, match="needs AGENTKEEP_BUCKET, AGENTKEEP_EVENT_BUS"):
        aws.open_backend(moto.environ | {"AGENTKEEP_BUCKET": "", "AGENTKEEP_EVENT_BUS": ""}, Settings(), clock)


def test_a_single_write_is_not_billed_as_a_transaction(backend, proxy):
    for writes in ([Put(A, {}, ABSENT)], [Add(B, 1)], [Delete(A, PRESENT)], [Put(A, {}, ABSENT), Add(B, 1)]):
        backend.table.transact(*writes)
    assert proxy.calls() == ["PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems"]


@pytest.mark.parametrize(
    "writes", [[Put(A, {"value": 1}, ABSENT)], [Add(A, 1)], [Put(B, {}, ABSENT), Add(A, 1)]], ids=["put", "add", "both"]
)
def test_a_write_whose_answer_was_lost_succeeds_once(backend, proxy, writes):
    proxy.faults = [lose_answer]
    backend.table.transact(*writes)
    assert len(proxy.requests) == 2
    assert backend.table.get(A).data == {"value": 1}


def test_a_write_that_may_have_landed_is_never_reported_as_a_lost_race(backend, proxy, moto):
    def lose_answer_and_overwrite(forward):
        forward()
        moto.backend.table.transact(Put(A, {}, PRESENT))

    for fault, write in [(lose_answer_and_overwrite, Put(A, {}, ABSENT)), (lose_answer, Delete(A, PRESENT))]:
        proxy.faults = [fault]
        with pytest.raises(Unavailable, match="unclear"):
            backend.table.transact(write)


@pytest.mark.slow
def test_conflicts_and_throttling_are_retried(backend, proxy):
    proxy.faults = [cancelled("None", "TransactionConflict"), cancelled("ThrottlingError", "None")]
    backend.table.transact(Put(A, {}, ABSENT), Add(B, 1))
    proxy.faults = [answering(400, __type=code) for code in ("TransactionConflictException", "ThrottlingException")]
    backend.table.transact(Add(B, 1))
    assert backend.table.get(B).data == {"value": 2}


def test_a_failed_condition_beats_a_conflict_and_endless_conflicts_are_an_outage(backend, proxy):
    proxy.faults = [cancelled("TransactionConflict", "ConditionalCheckFailed")]
    with pytest.raises(ConditionFailed) as failure:
        backend.table.transact(Add(A, 1), Put(B, {}, ABSENT))
    assert failure.value.keys == (B,)
    proxy.faults = [cancelled("TransactionConflict", "None")] * 20
    with pytest.raises(Unavailable, match="too busy"):
        backend.table.transact(Add(A, 1), Put(B, {}, ABSENT))


def test_keys_that_a_batch_left_unread_are_not_taken_for_missing(backend, proxy):
    def leave_unprocessed(forward):
        asked = json.loads(proxy.requests[-1].body)["RequestItems"]
        return answering(200, Responses={}, UnprocessedKeys=asked)(forward)

    backend.table.transact(Put(A, {}, ABSENT))
    proxy.faults = [leave_unprocessed] * 2
    assert list(backend.table.get_many([A, B])) == [A]


def test_a_denial_never_looks_like_emptiness(backend, proxy):
    as_json = answering(400, __type="AccessDeniedException", message="quoting what was sent")
    as_xml = Answer(403, b"<Error><Code>AccessDenied</Code></Error>")
    for fault, read in [
        (as_json, lambda: backend.table.get(A)),
        (as_json, lambda: list(backend.table.query("p"))),
        (as_json, lambda: backend.secrets.get("name")),
        (lambda forward: as_xml, lambda: backend.objects.get("k")),
        (lambda forward: as_xml, lambda: list(backend.objects.scan(""))),
    ]:
        proxy.faults = [fault]
        with pytest.raises(Unavailable, match="IAM permissions") as failure:
            read()
        assert "quoting" not in failure.value.detail


def test_a_batch_that_partly_failed_is_an_outage(backend, proxy):
    undeleted = b"<DeleteResult><Error><Key>k</Key><Code>InternalError</Code></Error></DeleteResult>"
    proxy.faults = [
        answering(200, Successful=[], Failed=[{"Id": "1", "Code": "InternalError", "SenderFault": False}]),
        answering(200, FailedEntryCount=1, Entries=[{"ErrorCode": "InternalError"}]),
        lambda forward: Answer(200, undeleted),
    ]
    for write, argument in [
        (backend.queue.send, QueueMessage("worker", "g", "b")),
        (backend.events.publish, Event("e", {})),
        (backend.objects.delete, "k"),
    ]:
        with pytest.raises(Unavailable, match="InternalError"):
            write([argument])


def test_a_download_that_is_cut_never_passes_for_the_whole(backend, proxy):
    proxy.faults = [lambda forward: Answer(200, b"x" * 1000, cut=True)] * 2
    with pytest.raises(Unavailable):
        backend.objects.get("k")
    with pytest.raises(Unavailable), backend.objects.open("k") as stream:
        list(iter(lambda: stream.read(100), b""))


def test_a_failed_multipart_upload_is_aborted(moto):
    def failing():
        yield bytes(PART_BYTES)
        assert moto.clients.s3.list_multipart_uploads(Bucket=moto.environ["AGENTKEEP_BUCKET"])["Uploads"]
        raise KeyError

    with pytest.raises(KeyError):
        moto.backend.objects.put_stream("k", failing())
    assert "Uploads" not in moto.clients.s3.list_multipart_uploads(Bucket=moto.environ["AGENTKEEP_BUCKET"])


def test_an_upload_url_is_regional_and_signs_its_size_and_digest(moto, clock, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")  # presigning contacts nobody
    objects = aws.open_backend(
        moto.environ | {"AWS_ENDPOINT_URL": "", "AWS_REGION": "eu-west-1"}, Settings(), clock
    ).objects
    url = urlsplit(objects.presign_put("k", size=1, sha256="00" * 32).url)
    assert url.netloc == f"{moto.environ['AGENTKEEP_BUCKET']}.s3.eu-west-1.amazonaws.com"
    assert parse_qs(url.query)["X-Amz-SignedHeaders"] == ["content-length;host;x-amz-checksum-sha256"]


@pytest.mark.slow
def test_a_long_job_renews_its_hold_on_the_message(backend, proxy, monkeypatch):
    monkeypatch.setattr(sqs_queue, "_HOLD_SECONDS", 1)
    backend.queue.send([QueueMessage("worker", "g", "b")])
    with backend.queue.receive("worker", 0):
        eventually(lambda: "ChangeMessageVisibility" in proxy.calls())
    assert proxy.calls()[-1] == "DeleteMessage"


@pytest.mark.slow
def test_secrets_are_encrypted_and_a_foreign_parameter_is_refused(moto):
    name = f"{moto.environ['AGENTKEEP_SECRETS_PREFIX']}/git"
    moto.backend.secrets.put("git", "value")
    assert moto.clients.ssm.get_parameter(Name=name)["Parameter"]["Type"] == "SecureString"
    moto.clients.ssm.put_parameter(Name=name, Value="typed by hand", Type="SecureString", Overwrite=True)
    with pytest.raises(Corrupt, match=name):
        moto.backend.secrets.get("git")


def test_a_changed_admin_token_is_noticed_within_a_minute(moto, clock):
    manager = boto3.client("secretsmanager", endpoint_url=moto.environ["AWS_ENDPOINT_URL"])
    arn = manager.create_secret(Name=moto.environ["AGENTKEEP_TABLE"], SecretString="first")["ARN"]
    secrets = aws.open_backend(moto.environ | {"AGENTKEEP_ADMIN_SECRET": arn}, Settings(), clock).secrets
    assert secrets.get("admin-token") == "first"
    manager.put_secret_value(SecretId=arn, SecretString="second")
    assert secrets.get("admin-token") == "first"
    clock.advance(ADMIN_TOKEN_CACHE_SECONDS)
    assert secrets.get("admin-token") == "second"

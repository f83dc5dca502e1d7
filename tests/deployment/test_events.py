"""Each sample in events/, through its function's real handler, on the `aws` backend."""

import json
import logging
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentkeep.jobs.batches import handle_messages
from agentkeep.stores.aws import Clients
from agentkeep.stores.settings import Settings
from agentkeep.stores.work import Job
from tests.support.backends import aws_backend

ROOT = Path(__file__).parents[2]


def sample(function):
    return json.loads((ROOT / "events" / f"{function}.json").read_text())


def invoke(function, event=None):
    handler = runpy.run_path(ROOT / "functions" / function / "app.py")["handler"]
    return handler(event or sample(function), SimpleNamespace(aws_request_id="invocation-1"))


@pytest.fixture
def backend(clock, monkeypatch):
    """The handlers set the package's logger up for Lambda, which no other test must inherit."""
    logger = logging.getLogger("agentkeep")
    monkeypatch.setattr(logger, "__dict__", vars(logger) | {"handlers": [], "filters": [], "_cache": {}})
    with aws_backend(Settings(), clock) as aws:
        for name, value in aws.environ.items():
            monkeypatch.setenv(name, value)
        yield aws.backend


def test_every_function_has_a_sample():
    assert {path.stem for path in ROOT.glob("events/*")} == {
        path.parent.name for path in ROOT.glob("functions/*/app.py")
    }


@pytest.mark.slow
def test_a_request_is_answered_and_logged_under_its_id(backend, capsys):
    answer = invoke("api")
    assert (answer["statusCode"], json.loads(answer["body"])["status"]) == (200, "ok")
    logged = json.loads(capsys.readouterr().out)
    assert logged["correlation_id"] == answer["headers"]["X-Request-Id"] == sample("api")["requestContext"]["requestId"]


@pytest.mark.slow
@pytest.mark.parametrize("function", ["pusher", "worker"])
def test_a_message_runs_the_job_that_it_names(backend, function):
    job = Job(**json.loads(sample(function)["Records"][0]["body"]), queue=function, group="sample")
    backend.table.transact(job.due(1))
    assert invoke(function) == {"batchItemFailures": []}
    assert backend.table.get(job.key) is None


@pytest.mark.slow
def test_a_job_that_crashes_does_not_block_its_group_for_the_visibility_timeout(backend):
    job = Job("unknown to this release", "subject", "worker", "group")
    backend.table.transact(job.due(1))
    backend.queue.send([job.message()])
    url = os.environ["AGENTKEEP_WORKER_QUEUE_URL"]
    [taken] = Clients(os.environ).sqs.receive_message(QueueUrl=url, VisibilityTimeout=900)["Messages"]
    record = sample("worker")["Records"][0] | {"receiptHandle": taken["ReceiptHandle"], "body": taken["Body"]}
    assert invoke("worker", {"Records": [record]}) == {"batchItemFailures": [{"itemIdentifier": record["messageId"]}]}
    with backend.queue.receive("worker", 30) as message:
        assert message == job.message()


@pytest.mark.slow
def test_a_crash_holds_back_the_rest_of_its_group_and_no_other(backend, caplog):
    jobs = [Job("unknown", "0", "worker", "a"), Job("purge", "1", "worker", "a"), Job("purge", "2", "worker", "b")]
    backend.table.transact(*(job.due(1) for job in jobs))
    records = [
        {"messageId": job.subject, "body": job.message().body, "attributes": {"MessageGroupId": job.group}}
        for job in jobs
    ]
    failures = handle_messages(backend, {"Records": records})["batchItemFailures"]
    assert failures == [{"itemIdentifier": "0"}, {"itemIdentifier": "1"}]
    assert [backend.table.get(job.key) is None for job in jobs] == [False, False, True]
    assert caplog.text.count(" crashed") == 1


@pytest.mark.slow
def test_only_the_queues_functions_import_the_batch_processor():
    program = "import runpy, sys, agentkeep.local.service; [*map(runpy.run_path, sys.argv[1:])]; print(*sys.modules)"
    others = [ROOT / "functions" / function / "app.py" for function in ("api", "tick", "uploads")]
    loaded = subprocess.check_output([sys.executable, "-c", program, *others], text=True).split()
    assert "aws_lambda_powertools.utilities.batch" not in loaded


def test_the_tick_wakes_what_is_due_and_prints_its_metrics(backend, capsys):
    job = Job("purge", "gone", "worker", "gone")
    backend.table.transact(job.due(1))
    invoke("tick")
    with backend.queue.receive("worker", 0) as message:
        assert message == job.message()
    metrics = json.loads(capsys.readouterr().out)
    [declared] = metrics["_aws"]["CloudWatchMetrics"]
    assert (declared["Namespace"], declared["Dimensions"], metrics["JobsDue"]) == ("agentkeep", [["service"]], [1])


def test_an_upload_that_no_import_waits_for_is_removed(backend):
    key = sample("uploads")["Records"][0]["s3"]["object"]["key"]
    backend.objects.put(key, b"late")
    invoke("uploads")
    assert backend.objects.stat(key) is None


@pytest.mark.slow
def test_no_function_or_route_imports_the_search_engine_before_a_search():
    program = (
        "import runpy, sys, agentkeep.api.app; agentkeep.api.app.all_routes(); "
        "[*map(runpy.run_path, sys.argv[1:])]; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, *ROOT.glob("functions/*/app.py")], text=True)
    assert {"agentkeep.api.routes.recall", "agentkeep.jobs.runner", "apsw"} - set(loaded.split()) == {"apsw"}

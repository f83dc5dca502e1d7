"""examples/scheduled-task."""

import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import boto3
import pytest
from botocore.stub import Stubber
from cfnlint.decode import cfn_yaml

from tests.support.backends import published
from tests.support.work import settle

TEMPLATE = Path(__file__).parents[2] / "examples/scheduled-task/template.yaml"


@pytest.mark.slow
def test_the_template_passes_cfn_lint():
    linted = subprocess.run([Path(sys.executable).with_name("cfn-lint"), TEMPLATE], capture_output=True, check=False)
    assert linted.returncode == 0, linted.stdout.decode()


@pytest.mark.local_only
def test_its_function_asks_for_one_task_for_a_real_event(scout, backend, clock, monkeypatch):
    scout.post("/schedules", {"name": "hourly", "cron": "@hourly"}).ok()
    clock.advance(3600)
    settle(backend)
    [event] = published(backend)
    starter = cfn_yaml.load(TEMPLATE)["Resources"]["Starter"]["Properties"]
    pattern = starter["Events"]["RunDue"]["Properties"]["Pattern"]
    assert pattern["detail-type"] == [event.type]
    assert pattern["detail"].keys() <= event.detail.keys()

    for name in starter["Environment"]["Variables"]:
        monkeypatch.setenv(name, "set")
    ecs, function = boto3.client("ecs"), {}
    monkeypatch.setattr(boto3, "client", {"ecs": ecs}.get)
    exec(starter["InlineCode"], function)
    expected = dict.fromkeys(["cluster", "taskDefinition", "launchType", "networkConfiguration", "overrides"], ANY)
    with Stubber(ecs) as stubbed:
        for failures in ([], [{"reason": "no capacity"}]):
            stubbed.add_response("run_task", {"failures": failures}, expected | {"clientToken": event.detail["run_id"]})
        function["handler"]({"detail": event.detail}, None)
        with pytest.raises(RuntimeError, match="no capacity"):
            function["handler"]({"detail": event.detail}, None)

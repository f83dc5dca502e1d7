"""The template, built and deployed once. `make test-stack` runs these tests; `make test` leaves them out."""

import json
import os
import platform
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agentkeep import connect
from tests.stack.emulator import Emulator, Sam, running_emulator
from tests.support.command import Command

TOOLS = os.environ.get("AGENTKEEP_TEST_STACK_TOOLS")
collect_ignore_glob = [] if TOOLS else ["test_*.py"]


@dataclass
class Stack:
    emulator: Emulator
    outputs: dict[str, str]
    resources: dict[str, str]
    name: str = "agentkeep"

    @property
    def url(self):
        """The emulator's own address for the API. The one in the outputs is at amazonaws.com."""
        api = urlsplit(self.outputs["ApiUrl"])
        return f"{self.emulator.url}/_aws/execute-api/{api.hostname.split('.')[0]}{api.path}"

    def logged(self):
        """The JSON lines that the functions have written."""
        pages = self.emulator.client("logs").get_paginator("filter_log_events")
        events = pages.paginate(logGroupName=self.resources["Logs"]).search("events[].message")
        return [json.loads(line) for text in events for line in text.splitlines() if line.startswith("{")]


@pytest.fixture(scope="session")
def sam(tmp_path_factory):
    return Sam(Path(TOOLS), tmp_path_factory.mktemp("sam"))


@pytest.fixture(scope="session")
def build(sam):
    """What `sam build` gives a user."""
    return sam.build("arm64")


@pytest.fixture(scope="session")
def native_build(sam, request):
    """The same, with binaries for this machine, since the emulator runs the functions here."""
    if platform.machine() == "aarch64":
        return request.getfixturevalue("build")
    return sam.build("native", AGENTKEEP_LAYER_MACHINE=platform.machine())


@pytest.fixture(scope="session")
def stack(sam, native_build, tmp_path_factory):
    with running_emulator(Path(TOOLS), tmp_path_factory.mktemp("emulator")) as emulator:
        sam(
            *("deploy", "--template", native_build / "template.yaml", "--config-file", sam.config),
            *("--no-confirm-changeset", "--parameter-overrides", "GitHosts=127.0.0.1"),
            "GitHubApiUrl=http://127.0.0.1:9",
            **emulator.environ,
        )
        cloudformation = emulator.client("cloudformation")
        [deployed] = cloudformation.describe_stacks(StackName=Stack.name)["Stacks"]
        resources = cloudformation.describe_stack_resources(StackName=Stack.name)["StackResources"]
        yield Stack(
            emulator,
            {each["OutputKey"]: each["OutputValue"] for each in deployed["Outputs"]},
            {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in resources},
        )


@pytest.fixture(scope="session")
def home(stack, tmp_path_factory):
    """A client's home after `agentkeep login --stack`."""
    folder = tmp_path_factory.mktemp("home")
    Command(folder, AGENTKEEP_HOME=str(folder), **stack.emulator.environ)(
        "login", "--stack", stack.name, "--url", stack.url
    )
    return folder


@pytest.fixture
def trust(stack, monkeypatch):
    """Clients trust the emulator's certificate, and get no access to its AWS APIs."""
    for name in ("SSL_CERT_FILE", "NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, stack.emulator.environ[name])


@pytest.fixture
def command(home, trust, tmp_path):
    return Command(tmp_path, AGENTKEEP_HOME=str(home))


@pytest.fixture
def client(home, trust):
    with connect(home=home) as connected:
        yield connected

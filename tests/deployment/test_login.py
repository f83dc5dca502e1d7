"""`agentkeep login` and `logout`."""

import json
import secrets

import boto3
import pytest

from agentkeep.errors import BadConfig, NotFound
from agentkeep.stores.aws.stack import stack_login
from agentkeep.stores.settings import Settings
from tests.support.backends import aws_backend

pytestmark = pytest.mark.local_only


@pytest.fixture
def aws(clock):
    with aws_backend(Settings(), clock) as resources:
        yield resources


def create_stack(aws, region="us-east-1", **outputs):
    name = f"stack-{secrets.token_hex(4)}"
    template = {
        "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}},
        "Outputs": {key: {"Value": value} for key, value in outputs.items()},
    }
    cloudformation = boto3.client("cloudformation", region, endpoint_url=aws.environ["AWS_ENDPOINT_URL"])
    cloudformation.create_stack(StackName=name, TemplateBody=json.dumps(template))
    return name


def test_a_login_is_checked_stored_privately_used_and_forgotten(embedded, api, tmp_path):
    api.agent("remote")
    stored = tmp_path / "home/login.json"
    embedded("login", "--url", api.url, stdin="wrong", exits=2)
    assert not stored.exists()

    done = embedded("login", "--url", api.url, stdin=f"{api.token}\n")
    assert api.token not in done.stdout + done.stderr
    assert stored.stat().st_mode & 0o777 == 0o600
    assert [agent["name"] for agent in embedded.json("agent", "list")["agents"]] == ["remote"]

    embedded("logout")
    assert not stored.exists()


@pytest.mark.slow
def test_a_stack_gives_its_url_and_its_generated_token(embedded, api, aws):
    manager = boto3.client("secretsmanager", "eu-west-1", endpoint_url=aws.environ["AWS_ENDPOINT_URL"])
    arn = manager.create_secret(Name=secrets.token_hex(4), SecretString=api.token)["ARN"]
    name = create_stack(aws, "eu-west-1", ApiUrl=api.url, AdminTokenSecret=arn)
    answer = embedded.json("login", "--stack", name, "--region", "eu-west-1", **aws.environ)
    assert (answer["url"], answer["role"]) == (api.url, "admin")


def test_a_missing_or_foreign_stack_is_named(aws):
    with pytest.raises(NotFound, match="no stack named 'nothing' in us-east-1"):
        stack_login("nothing", aws.clients)
    with pytest.raises(BadConfig, match="lacks the outputs"):
        stack_login(create_stack(aws, Other="value"), aws.clients)


def test_login_says_what_it_needs(embedded):
    assert "--stack NAME" in embedded("login", exits=2).stderr

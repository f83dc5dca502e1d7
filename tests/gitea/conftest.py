"""One Gitea and one `agentkeep serve`. `make test-hosts` runs these tests; `make test` leaves them out."""

import os
import secrets
import threading

import pytest

from agentkeep import connect
from tests.gitea.server import BOT, running_gitea
from tests.gitea.team import TeamRepo
from tests.support.command import Command
from tests.support.folders import texts, write

PROGRAM = os.environ.get("AGENTKEEP_TEST_GITEA_PROGRAM")
collect_ignore_glob = [] if PROGRAM else ["test_*.py"]


class WorkingAgent:
    """An agent with a home folder. Nothing syncs unless the test, or a webhook, asks for it."""

    def __init__(self, command, client, home):
        self.name = f"scout-{secrets.token_hex(4)}"
        self._command, self._home = command, home
        client.create_agent(self.name)
        self.git, self.workspace = client.agent(self.name).git, client.agent(self.name).workspace
        home.mkdir()

    def command(self, *arguments, **options):
        return self._command.json(*arguments, "--agent", self.name, **options)

    def connect(self, repo, **settings):
        self.branch = self.git.connect(repo.name, auto_sync=False, **settings)["branch"]
        self.sync()
        return self

    def save(self, files):
        """A value is text, or None to delete."""
        self.workspace.save(write(self._home, files))

    def sync(self, files=None, message=None):
        """Save these changes, sync, and bring the result to the folder. It must end green."""
        if files:
            self.save(files)
        synced = self.git.sync(message)
        assert synced["state"] == "green", synced
        self.workspace.restore(self._home)
        return synced

    def texts(self):
        """The folder, without the `.gitignore` that every sync keeps."""
        return {path: text for path, text in texts(self._home).items() if path != ".gitignore"}


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with running_gitea(PROGRAM, tmp_path_factory.getbasetemp() / "gitea.log") as running:
        yield running


@pytest.fixture(scope="session")
def command(gitea, tmp_path_factory):
    """The real command as an admin, against a service that holds the bot's token and trusts Gitea's certificate."""
    folder = tmp_path_factory.mktemp("service")
    service = Command(
        folder,
        AGENTKEEP_HOME=str(folder / "home"),
        AGENTKEEP_GITHUB_URL=gitea.url,
        AGENTKEEP_GITHUB_API_URL=gitea.api_url,
        SSL_CERT_FILE=str(gitea.certificate),
        no_proxy="127.0.0.1",
    )
    with (folder.parent / "serve.log").open("w", buffering=1) as log, service.serving() as (process, printed):
        logging = threading.Thread(target=log.writelines, args=(process.stderr,))
        logging.start()
        reach = {"AGENTKEEP_URL": printed["url"], "AGENTKEEP_TOKEN": printed["token"]}
        command = Command(folder, AGENTKEEP_HOME=str(folder / "client"), **reach)
        command("credential", "set", stdin=gitea.tokens[BOT])
        yield command
        process.kill()
        logging.join(10)


@pytest.fixture
def client(command, tmp_path):
    url, token = command.environ["AGENTKEEP_URL"], command.environ["AGENTKEEP_TOKEN"]
    with connect(url, token, home=tmp_path / "client") as connected:
        yield connected


@pytest.fixture
def repo(gitea, tmp_path):
    return TeamRepo(gitea, tmp_path / "clone", {"CLAUDE.md": "Be brief.\n"})


@pytest.fixture
def agent(command, client, tmp_path):
    return WorkingAgent(command, client, tmp_path / "home")

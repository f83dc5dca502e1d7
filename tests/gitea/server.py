"""A real Gitea on loopback, over HTTPS, with its data in a temporary folder."""

import json
import os
import pwd
import secrets
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import urllib3

from tests.support.api import Reply
from tests.support.work import eventually

PERSON, BOT, ORGANISATION = "person", "bot", "acme"

_CONFIGURATION = """
RUN_USER = {user}
WORK_PATH = {folder}

[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = https://127.0.0.1:{port}/
LOCAL_ROOT_URL = https://127.0.0.1:{port}/
CERT_FILE = {folder}/cert.pem
KEY_FILE = {folder}/key.pem
DISABLE_SSH = true
OFFLINE_MODE = true

[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000

[security]
INSTALL_LOCK = true

[service]
DISABLE_REGISTRATION = true

[cron.update_checker]
ENABLED = false

[actions]
ENABLED = false

[oauth2]
ENABLED = false

[indexer]
ISSUE_INDEXER_TYPE = db

[queue]
TYPE = channel

[webhook]
ALLOWED_HOST_LIST = loopback

[log]
LEVEL = Warn
"""


@dataclass
class Gitea:
    """`PERSON` is its admin. `BOT` is an ordinary account, for the service."""

    url: str
    certificate: Path
    tokens: dict[str, str]
    administer: "_Program"

    def __post_init__(self):
        self._pool = urllib3.PoolManager(ca_certs=str(self.certificate), retries=False, timeout=60)

    @property
    def api_url(self):
        return f"{self.url}/api/v1"

    def request(self, method, path, data=None) -> Reply:
        """Call the API as the person."""
        headers = {"Authorization": f"token {self.tokens[PERSON]}", "Content-Type": "application/json"}
        body = None if data is None else json.dumps(data)
        response = self._pool.request(method, self.api_url + path, body=body, headers=headers)
        return Reply(response.status, response.headers, response.data or b"null")

    def add_signing_key(self, user, public_key):
        """Gitea counts a key once its owner has proved to hold it. Only its web pages take that proof, not its API."""
        made = self.request("POST", f"/admin/users/{user}/keys", {"title": secrets.token_hex(4), "key": public_key})
        with (
            closing(sqlite3.connect(self.certificate.with_name("data") / "gitea.db", timeout=20)) as database,
            database,
        ):
            database.execute("UPDATE public_key SET verified = 1 WHERE id = ?", [made.ok()["id"]])

    def new_token(self, user, scopes):
        options = ["--username", user, "--token-name", secrets.token_hex(4), "--scopes", scopes, "--raw"]
        return self.administer("admin", "user", "generate-access-token", *options).split()[-1]


class _Program:
    """Gitea's command. It does not run as root, so root runs it as `nobody`, from a copy that this user can reach."""

    def __init__(self, path, folder):
        self.user, self._path = pwd.getpwuid(os.getuid()), os.path.abspath(path)
        self._options = {"cwd": folder, "stdin": subprocess.DEVNULL, "text": True}
        if os.getuid() == 0:
            self.user, self._path = pwd.getpwnam("nobody"), shutil.copy(path, folder / "gitea")
            self._options |= {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": self.user.pw_name}
        self._options["env"] = environ | {"GITEA_WORK_DIR": str(folder)}
        self._configuration = folder / "app.ini"
        self.give(folder)

    def __call__(self, *arguments):
        done = subprocess.run(self._line(arguments), **self._options, capture_output=True, timeout=120, check=False)
        assert done.returncode == 0, f"gitea {arguments[:3]} failed: {done.stdout}{done.stderr}"
        return done.stdout

    def configure(self, text):
        self._configuration.write_text(text)
        self.give(self._configuration)

    def give(self, path):
        os.chown(path, self.user.pw_uid, -1)

    def start(self, log):
        return subprocess.Popen(self._line(["web"]), **self._options, stdout=log, stderr=log)

    def _line(self, arguments):
        return [self._path, "--config", self._configuration, *arguments]


@contextmanager
def running_gitea(path, log: Path):
    with TemporaryDirectory(prefix="gitea-") as name, log.open("w") as output:
        folder, port = Path(name), _free_port()
        program = _Program(path, folder)
        program.configure(_CONFIGURATION.format(user=program.user.pw_name, folder=folder, port=port))
        program("cert", "--host", "127.0.0.1", "--ca", "--ecdsa-curve", "P256")
        program("migrate")
        for user, role in ((PERSON, ["--admin"]), (BOT, [])):
            account = ["--username", user, "--email", f"{user}@example.com", "--random-password", *role]
            program("admin", "user", "create", *account, "--must-change-password=false")
        gitea = Gitea(f"https://127.0.0.1:{port}", folder / "cert.pem", {}, program)
        gitea.tokens |= {PERSON: gitea.new_token(PERSON, "all"), BOT: gitea.new_token(BOT, "write:repository")}
        with program.start(output) as process:
            try:
                eventually(lambda: process.poll() is not None or _listening(port))
                assert process.poll() is None, log.read_text()
                gitea.request("POST", "/orgs", {"username": ORGANISATION}).ok()
                yield gitea
            finally:
                process.terminate()
                try:
                    process.wait(10)
                except subprocess.TimeoutExpired:
                    process.kill()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

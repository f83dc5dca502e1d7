"""SAM CLI and ministack, each from its own environment. The emulator listens on loopback, over TLS, with IAM on."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3

from tests.support.work import eventually

ROOT = Path(__file__).parents[2]
_OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


class Sam:
    def __init__(self, tools, folder):
        self.python = tools / "sam/bin/python3.13"
        self.config = ROOT / "samconfig.toml"
        self._folder = folder
        # SAM CLI asks the internet for its newest version unless it has lately done so.
        (folder / "metadata.json").write_text('{"lastVersionCheck": 9999999999, "telemetryEnabled": false}')
        self._environ = os.environ | _OFFLINE
        self._environ |= {
            "PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}",
            "SAM_CLI_TELEMETRY": "0",
            "SAM_CLI_POLL_DELAY": "1",
            "__SAM_CLI_APP_DIR": str(folder),
        }

    def build(self, name, **environ):
        self("build", "--build-dir", self._folder / name, **environ)
        return self._folder / name

    def __call__(self, *arguments, **environ):
        command = [self.python.with_name("sam"), *arguments]
        done = subprocess.run(
            command, cwd=ROOT, env=self._environ | environ, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]


class Emulator:
    def __init__(self, port, certificate):
        self.url = f"https://127.0.0.1:{port}"
        self.certificate = str(certificate)
        self.environ = _OFFLINE | {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_CA_BUNDLE": self.certificate,
            "SSL_CERT_FILE": self.certificate,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def client(self, service, credentials=None):
        """As the account's root, or with the answer of `AssumeRole`."""
        keys = credentials or {"AccessKeyId": "test", "SecretAccessKey": "test", "SessionToken": None}
        session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], "us-east-1")
        return session.client(service, endpoint_url=self.url, verify=self.certificate)


@contextmanager
def running_emulator(tools, folder):
    port = _free_port()
    environ = _OFFLINE | {
        "PATH": f"{tools / 'ministack/bin'}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "S3_DATA_DIR": str(folder / "s3"),
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "AUTH": "true",
        "USE_SSL": "1",
        "LAMBDA_EXECUTOR": "local",
        "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
    }
    with (
        (folder / "ministack.log").open("wb") as log,
        subprocess.Popen(["ministack"], env=environ, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            eventually(lambda: process.poll() is not None or _listening(port), 120)
            assert process.poll() is None, (folder / "ministack.log").read_text()
            yield Emulator(port, folder / "ministack-tls/server.crt")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its group holds the functions' processes too


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

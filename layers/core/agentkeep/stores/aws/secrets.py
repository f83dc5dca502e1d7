"""Secrets, as SSM SecureString parameters."""

import base64
import math

from agentkeep.errors import Corrupt
from agentkeep.stores.aws.clients import Clients, outages
from agentkeep.stores.checks import check_secret_name, encode_secret
from agentkeep.stores.clock import Clock

ADMIN_TOKEN = "admin-token"
ADMIN_TOKEN_CACHE_SECONDS = 60
_FORMAT = "1:"


class SsmSecrets:
    """Secrets in SSM, as base64, because it refuses an empty value and one that holds `{{}}`.

    CloudFormation cannot create a SecureString, so a stack generates `ADMIN_TOKEN` in Secrets Manager instead, as
    `admin_secret`. It is read from there, and never written.
    """

    def __init__(self, clients: Clients, prefix: str, admin_secret: str | None, clock: Clock) -> None:
        self._clients = clients
        self._prefix = f"/{prefix.strip('/')}/"
        self._admin_secret = admin_secret
        self._clock = clock
        self._admin_token = ("", -math.inf)

    def get(self, name: str) -> str | None:
        if name == ADMIN_TOKEN and self._admin_secret:
            return self._generated_token(self._admin_secret)
        with outages("SSM", "ParameterNotFound"):
            stored = self._clients.ssm.get_parameter(Name=self._path(name), WithDecryption=True)["Parameter"]["Value"]
            if not stored.startswith(_FORMAT):
                raise Corrupt(f"The parameter {self._path(name)} is not in a format of this release. Set it again.")
            return base64.b64decode(stored.removeprefix(_FORMAT)).decode(errors="surrogatepass")
        return None

    def put(self, name: str, value: str) -> None:
        stored = _FORMAT + base64.b64encode(encode_secret(value)).decode()
        with outages("SSM"):
            self._clients.ssm.put_parameter(
                Name=self._path(name),
                Value=stored,
                Type="SecureString",
                Overwrite=True,
                Tier="Intelligent-Tiering",  # the free tier, unless the value is past its 4 KB
            )

    def delete(self, name: str) -> None:
        with outages("SSM", "ParameterNotFound"):
            self._clients.ssm.delete_parameter(Name=self._path(name))

    def _path(self, name: str) -> str:
        return self._prefix + check_secret_name(name)

    def _generated_token(self, arn: str) -> str:
        token, read_at = self._admin_token
        if self._clock.now() - read_at >= ADMIN_TOKEN_CACHE_SECONDS:
            token = self._clients.secret_string(arn)
            self._admin_token = (token, self._clock.now())
        return token

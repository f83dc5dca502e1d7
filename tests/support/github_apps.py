"""GitHub Apps for the stand-in, and the check of their JSON web tokens by GitHub's documented rules."""

import base64
import json
from dataclasses import dataclass
from functools import cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256

_UNREADABLE = "A JSON web token could not be decoded"


class JwtRefused(Exception):
    """Its arguments are a status and GitHub's message."""


@dataclass
class App:
    """An App with one installation. A test changes these fields as an owner would on GitHub."""

    id: int
    repositories: set[str]
    permissions: dict[str, str]
    suspended: bool = False

    @property
    def installation_id(self):
        return self.id + 5000

    @property
    def body(self):
        """What `PUT /api/github-app` takes."""
        return {"app_id": self.id, "private_key": pem(key_of(self.id))}


@dataclass
class InstallationToken:
    app: App
    repositories: set[str]
    permissions: dict[str, str]
    expires_at: float


@cache
def key_of(app_id):
    return rsa.generate_private_key(65537, 2048)


def pem(key, passphrase=None):
    """In the form that GitHub downloads, for an RSA key."""
    is_rsa = isinstance(key, rsa.RSAPrivateKey)
    form = serialization.PrivateFormat.TraditionalOpenSSL if is_rsa else serialization.PrivateFormat.PKCS8
    encryption = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, form, encryption).decode()


def app_of(authorization, apps, now):
    """The App that signed a bearer token with RS256, issued in the past and expiring within ten minutes."""
    scheme, _, jwt = (authorization or "").partition(" ")
    try:
        header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in jwt.split("."))
        header, claims = json.loads(header), json.loads(claims)
    except ValueError:
        raise JwtRefused(401, _UNREADABLE) from None
    if scheme != "Bearer" or header.get("alg") != "RS256" or "=" in jwt:
        raise JwtRefused(401, _UNREADABLE)
    if (app := next((app for app in apps if str(app.id) == str(claims.get("iss"))), None)) is None:
        raise JwtRefused(404, "Integration not found")
    try:
        key_of(app.id).public_key().verify(signature, jwt.rpartition(".")[0].encode(), padding.PKCS1v15(), SHA256())
    except InvalidSignature:
        raise JwtRefused(401, _UNREADABLE) from None
    issued, expires = claims.get("iat"), claims.get("exp")
    if not isinstance(issued, int) or issued > now:
        raise JwtRefused(401, "'Issued at' claim ('iat') must be an Integer, and not in the future")
    if not isinstance(expires, int) or expires <= now:
        raise JwtRefused(401, "'Expiration time' claim ('exp') must be a time in the future")
    if expires > now + 600:
        raise JwtRefused(401, "'Expiration time' claim ('exp') is too far in the future")
    return app

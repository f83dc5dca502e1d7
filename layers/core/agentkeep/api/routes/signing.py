"""The key that signs the commits of an owner's agents. No route gives its private half back."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from agentkeep.agents import signing
from agentkeep.api.routing import OWNER, Call, Router
from agentkeep.git.objects import Author
from agentkeep.stores.records import Input, Value

router = Router()


def _name(text: str) -> str:
    if any(each in "<>" or each < " " or each == "\x7f" for each in text):
        raise ValueError("git takes no angle brackets or control characters in a name; give the address as `email`")
    return text


def _email(text: str) -> str:
    user, _, domain = text.rpartition("@")
    if not (user and domain and text.isprintable()) or any(each in "<> " for each in text):
        raise ValueError("give an address alone, such as bot@example.com")
    return text


class NewSigningKey(Input):
    private_key: Annotated[str, Field(max_length=20_000, description="An OpenSSH private key with no passphrase")]
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(_name)]
    email: Annotated[
        str,
        StringConstraints(strip_whitespace=True, max_length=254),
        AfterValidator(_email),
        Field(description="A verified address of the host's account that has the public key"),
    ]


class SigningKeyView(Value):
    """The committer, and the public half of the key. All are null when no key is stored."""

    name: str | None = None
    email: str | None = None
    public_key: str | None = None
    fingerprint: str | None = None


@router.route("PUT", "/api/signing-key", OWNER)
def set_signing_key(call: Call, body: NewSigningKey) -> SigningKeyView:
    """Store the SSH key that signs the commits of the caller's agents, with that committer."""
    committer = Author(body.name, body.email)
    return SigningKeyView(**dict(signing.store(call.backend, call.caller.name, body.private_key, committer)))


@router.route("GET", "/api/signing-key", OWNER)
def get_signing_key(call: Call) -> SigningKeyView:
    """Show the committer, the public key and its fingerprint."""
    return SigningKeyView(**dict(signing.describe(call.backend, call.caller.name) or {}))


@router.route("DELETE", "/api/signing-key", OWNER)
def delete_signing_key(call: Call) -> SigningKeyView:
    """Remove the caller's signing key. Later commits are not signed."""
    signing.forget(call.backend, call.caller.name)
    return SigningKeyView()

"""Storing a signing key: the files that people have, and those that they give by mistake."""

import subprocess
import sys

import pytest

from tests.support.memories import Memory
from tests.support.signing import EMAIL, NAME, KeyPair, keygen, verified

pytestmark = pytest.mark.local_only
ROUTE = "/api/signing-key"
NO_KEY = {"name": None, "email": None, "public_key": None, "fingerprint": None}


def test_a_key_signs_its_owners_commits_until_it_is_replaced_or_removed(api, repo):
    ada, first, second = api.as_role("user", "ada"), KeyPair().trusted_by(repo), KeyPair()
    memory = Memory(ada, repo.url)
    assert ada.get(ROUTE).ok() == NO_KEY
    fingerprint = keygen("-l", "-f", "-", stdin=first.public).split()[1]
    shown = {"name": NAME, "email": EMAIL, "public_key": first.public, "fingerprint": fingerprint}
    assert ada.put(ROUTE, first.body).ok() == ada.get(ROUTE).ok() == shown
    assert api.get(ROUTE).ok() == NO_KEY

    commit = memory.save({"a.md": "A\n"}, message="Ünïcode\n\ngpgsig and a body").ok()["commit"]
    assert verified(repo, commit) == ["Ünïcode"]
    assert repo.log(commit)[0].author == "scout <scout@agentkeep.invalid>"
    assert memory.get("/log").ok()["commits"][0]["message"].startswith("Ünïcode")
    assert "gpgsig" not in repo.git(
        "cat-file", "commit", Memory(api, repo.url, "other").save({"a.md": "A"}).ok()["commit"]
    )

    ada.put(ROUTE, second.trusted_by(repo).body).ok()
    assert verified(repo, "-1", memory.save({"b.md": "B\n"}).ok()["commit"])
    assert ada.delete(ROUTE).ok() == ada.get(ROUTE).ok() == NO_KEY
    assert "gpgsig" not in repo.git("cat-file", "commit", memory.save({"c.md": "C\n"}).ok()["commit"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    ["rsa -b 2048", "rsa -b 4096", "rsa -b 2048 -m PEM", "ecdsa -b 256", "ecdsa -b 384 -m PKCS8", "ecdsa -b 521"],
)
def test_git_verifies_each_kind_of_key(api, repo, options):
    key, memory = KeyPair(*options.split()).trusted_by(repo), Memory(api, repo.url)
    assert api.put(ROUTE, key.body).ok()["public_key"] == key.public
    for number in range(8):  # half of ECDSA's numbers need a byte for their sign
        memory.append("a.md", f"{number}\n")
    assert len(verified(repo, memory.save({"b.md": "B\n"}).ok()["commit"])) == 9


def test_a_key_survives_what_editors_and_pastes_do_to_it(api):
    key = KeyPair()
    text = key.private
    for variant in (
        text.replace("\n", "\r\n"),
        f"\ufeff{text}",
        text.strip(),
        text.replace("\n", " "),
        text.replace("\n", "\\n"),
        text.replace("\n", "\n    "),
        f"{key.public}\n{text}",
    ):
        assert api.put(ROUTE, key.body | {"private_key": variant}).ok()["public_key"] == key.public


@pytest.mark.slow
def test_what_cannot_sign_is_refused_by_its_cause_and_the_stored_key_stays(api):
    key = KeyPair()
    stored, lines = api.put(ROUTE, key.body).ok(), key.private.splitlines()
    for text, cause in (
        (KeyPair(passphrase="open sesame").private, "has a passphrase"),
        (KeyPair("ed25519", "-Z", "chacha20-poly1305@openssh.com", passphrase="open sesame").private, "passphrase"),
        (KeyPair("ecdsa", "-m", "PEM", passphrase="open sesame").private, "has a passphrase"),
        (KeyPair("ecdsa", "-m", "PKCS8", passphrase="open sesame").private, "has a passphrase"),
        (key.public, "is a public key"),
        (KeyPair("rsa", "-b", "1024").private, "1024 bits"),
        ("\n".join(lines[:-2]), "cut short"),
        ("\n".join([*lines[:2], *lines[3:]]), "damaged"),
        ("\n".join([lines[0], "é", lines[-1]]), "damaged"),
        ("PuTTY-User-Key-File-3: ssh-ed25519", "PuTTY"),
        (lines[0].replace("OPENSSH", "PGP").replace("KEY", "KEY BLOCK"), "GPG"),
        ("~/.ssh/id_ed25519", "not its name"),
        ("", "not an OpenSSH private key"),
    ):
        detail = api.put(ROUTE, key.body | {"private_key": text}).refused(400, "bad_signing_key")["detail"]
        assert cause in detail
    for field, value in (
        ("name", "A\nparent B"),
        ("name", "A <a@b>"),
        ("name", " "),
        ("email", "a"),
        ("email", "<a@b>"),
    ):
        assert f"{field}:" in api.put(ROUTE, key.body | {field: value}).refused(400)["detail"]
    assert api.get(ROUTE).ok() == stored


@pytest.mark.slow
def test_the_command_stores_shows_and_removes_a_key(command, client):
    key, words = KeyPair(), ("credential", "signing-key")
    assert command.json(*words) == NO_KEY
    command(*words, "--name", NAME, stdin=key.private, exits=2)
    stored = command.json(*words, "--name", NAME, "--email", EMAIL, stdin="\ufeff" + key.private.replace("\n", "\r\n"))
    assert stored == command.json(*words) == client.credentials.signing_key()
    assert key.public in command(*words).stdout
    assert command.json(*words, "--delete") == NO_KEY
    assert client.credentials.signing_key() is None


@pytest.mark.slow
def test_no_route_loads_cryptography_before_there_is_a_key():
    script = "import sys; from agentkeep.api.app import all_routes; all_routes(); print('cryptography' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"

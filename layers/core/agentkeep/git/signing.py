"""SSH signatures, as git makes them with `gpg.format = ssh`. Importing this loads `cryptography`, which is slow.

The format is that of PROTOCOL.sshsig in OpenSSH.
"""

import base64
import hashlib
import re
import textwrap
from contextlib import suppress

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from agentkeep.errors import Invalid
from agentkeep.git.objects import Author

PrivateKey = ed25519.Ed25519PrivateKey | rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

MAX_RSA_BITS = 4096
"""A longer key does not fit into the secret store."""
_MIN_RSA_BITS = 2048
_HASH_OF_CURVE = {"secp256r1": hashes.SHA256(), "secp384r1": hashes.SHA384(), "secp521r1": hashes.SHA512()}

_BEGIN, _END = "-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"
_ARMOUR = re.compile(r"-----BEGIN (?P<label>[A-Z ]*PRIVATE KEY)-----(?P<body>.*?)-----END (?P=label)-----", re.DOTALL)
_PUBLIC = re.compile(r"(ssh|ecdsa|sk)-\S+ AAAA|BEGIN [A-Z0-9 ]*(PUBLIC KEY|CERTIFICATE)")
_MAKE_ONE = "Make a key for this alone: ssh-keygen -t ed25519 -N '' -f agentkeep-signing"


class SshSigner:
    """Signs commits as `committer`. `private_key` is what `normalised` gave."""

    def __init__(self, private_key: str, committer: Author) -> None:
        self.committer = committer
        self._key = _load(private_key)
        encoding, form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        self.public_key = self._key.public_key().public_bytes(encoding, form).decode()
        blob = base64.b64decode(self.public_key.split()[1])
        self.fingerprint = "SHA256:" + base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")
        self._preamble = b"SSHSIG" + (1).to_bytes(4) + _strings(blob)

    def sign(self, payload: bytes) -> str:
        terms = _strings(b"git", b"", b"sha512")  # the namespace, a reserved field and the hash
        signature = _signature(self._key, b"SSHSIG" + terms + _strings(hashlib.sha512(payload).digest()))
        encoded = base64.b64encode(self._preamble + terms + _strings(signature)).decode()
        return "\n".join([_BEGIN, *textwrap.wrap(encoded, 70), _END])

    def is_own(self, signature: str) -> bool:
        with suppress(ValueError):
            return base64.b64decode(signature.removeprefix(_BEGIN).removesuffix(_END)).startswith(self._preamble)
        return False


def normalised(text: str) -> str:
    """A user's key file, in OpenSSH's format. If it cannot sign, the error says why, and quotes none of it."""
    if (found := _ARMOUR.search(text)) is None:
        raise _unusable(_what_it_is(text))
    if "ENCRYPTED" in found["label"] or "Proc-Type" in found["body"]:
        raise _has_passphrase()
    body = "".join(found["body"].replace("\\r", "").replace("\\n", "").split())  # as a paste or a variable leaves it
    armoured = "\n".join(
        [f"-----BEGIN {found['label']}-----", *textwrap.wrap(body, 64), f"-----END {found['label']}-----"]
    )
    key = _load(armoured)
    if isinstance(key, rsa.RSAPrivateKey):
        if not _MIN_RSA_BITS <= key.key_size <= MAX_RSA_BITS:
            raise _unusable(f"This RSA key has {key.key_size} bits, not {_MIN_RSA_BITS} to {MAX_RSA_BITS}. {_MAKE_ONE}")
        _load(armoured, checked=True)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


def _load(armoured: str, *, checked: bool = False) -> PrivateKey:
    """Checking the numbers of an RSA key takes long, so it is done once, when the key's size is known."""
    load = serialization.load_ssh_private_key if "BEGIN OPENSSH" in armoured else serialization.load_pem_private_key
    other_kind = _unusable(f"Only Ed25519, RSA and ECDSA keys that need no hardware can sign. {_MAKE_ONE}")
    try:
        key = load(armoured.encode(), None, unsafe_skip_rsa_key_validation=not checked)
    except TypeError:
        raise _has_passphrase() from None
    except UnsupportedAlgorithm as error:
        raise _has_passphrase() if "cipher" in str(error).lower() else other_kind from None
    except ValueError:
        raise _unusable("The private key is damaged. Give the whole file, as ssh-keygen wrote it.") from None
    if not isinstance(key, PrivateKey):
        raise other_kind
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name not in _HASH_OF_CURVE:
        raise other_kind
    return key


def _signature(key: PrivateKey, data: bytes) -> bytes:
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return _strings(b"ssh-ed25519", key.sign(data))
    if isinstance(key, rsa.RSAPrivateKey):
        return _strings(b"rsa-sha2-512", key.sign(data, padding.PKCS1v15(), hashes.SHA512()))
    numbers = decode_dss_signature(key.sign(data, ec.ECDSA(_HASH_OF_CURVE[key.curve.name])))
    signed = (number.to_bytes(number.bit_length() // 8 + 1) for number in numbers)  # with room for a sign bit
    return _strings(b"ecdsa-sha2-nistp%d" % key.key_size, _strings(*signed))


def _strings(*values: bytes) -> bytes:
    """SSH's encoding: each value after its length."""
    return b"".join(len(value).to_bytes(4) + value for value in values)


def _what_it_is(text: str) -> str:
    if "PuTTY-User-Key-File" in text:
        return "This key is in PuTTY's format. Convert it: puttygen KEY.ppk -O private-openssh -o KEY"
    if "BEGIN PGP" in text:
        return f"This is a GPG key, and commits are signed with an SSH key. {_MAKE_ONE}"
    if "PRIVATE KEY" in text:
        return "The private key is cut short. Give the whole file, from its BEGIN line to its END line."
    if _PUBLIC.search(text):
        return "This is a public key. Give the private one: the file of the same name, without .pub."
    return f"This is not an OpenSSH private key. Give the content of the key's file, not its name. {_MAKE_ONE}"


def _has_passphrase() -> Invalid:
    return _unusable("The key has a passphrase. Remove it from a copy, and give that: ssh-keygen -p -N '' -f COPY")


def _unusable(why: str) -> Invalid:
    return Invalid(why, code="bad_signing_key")

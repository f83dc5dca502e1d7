"""Finds credentials of well-known formats in a text.

Each expression starts with a literal, which `re` finds at the speed of a plain search, and either consumes what it
reads or reads a bounded amount, so a scan is linear. Nothing is refused for looking random: hashes and ids must pass.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from agentkeep.rules.placeholders import has_marker, is_predictable, names_a_password
from agentkeep.rules.terminal import MappedText, views

_ESCAPES = (r"\\[bfnrteE]", "%[0-9A-F]{2}", r"\\x[0-9a-fA-F]{2}", r"\\u00[01][0-9a-fA-F]", r"\\0[0-7]{2}")
# Where escape sequences were taken out, a token may touch other words. These let it match, for `_candidates` to judge.
_OR_IN_WORD, _OR_RUNS_ON = "|(?P<in_word>)", "|(?P<runs_on>)"
_INSIDE_ENCODED_DATA = re.compile(rb"(?<=[A-Za-z0-9_-]{64})")
_WORD_CHARACTER = re.compile(rb"[\w+/=.~%\\-]")  # of a token, or of an escape before one
_AS_SHAPE = bytes(ord("w" if _WORD_CHARACTER.match(bytes([byte])) else " ") for byte in range(256))
_LONG_WORD = re.compile(b"w" * 20 + b"w*")  # the shortest token, an AWS key id, has 20 characters
_PORT = re.compile(rb"(?i)(?:[0-9]{1,5}|\$?[a-z_]*port|%[ds])[/?#]")
_HOST_AND_MORE = re.compile(rb"(?:[a-z][a-z0-9.-]*+|[0-9.]{7,15})(?::[0-9]{1,5})?[#?,;|&)]")


class ThreatMatch(NamedTuple):
    """A threat in a scanned text: its kind in words, its position, and the text that identifies it."""

    kind: str
    start: int
    text: bytes


def _always(match: re.Match[bytes]) -> bool:
    return True


def _mixes_case(match: re.Match[bytes]) -> bool:
    """Whether the secret has both cases, as a random token does and a name or a hash after the same prefix does not."""
    body = match["secret"][4:]
    return body not in (body.lower(), body.upper())


def _is_password(match: re.Match[bytes]) -> bool:
    """Whether a URL's password is no placeholder. After one, an `@` may be the one before the host."""
    user, password = match["user"], match["secret"]
    first, _, rest = password.partition(b"@")
    if (host := _HOST_AND_MORE.match(rest)) and (
        first == user or names_a_password(first) or re.search(rb"localhost|\.[a-z]{2}", host[0])
    ):
        return False
    return len(password) > 3 and password != user and not user.startswith(b"[") and not names_a_password(password)


def _is_no_port(match: re.Match[bytes]) -> bool:
    """Whether it is a password, as in `postgres://app:12#Kq2@db`, and no port, as in `https://host:8080#a@b`."""
    if not (port := _PORT.match(match["secret"])):
        return True
    is_web = match.string.endswith((b"http", b"https", b"ws", b"wss"), 0, match.start())
    is_host = re.search(rb"localhost|[.@]", match["user"])
    return not is_web and not is_host and re.search(rb"[A-Z0-9]", match["secret"][port.end() :]) is not None


def _is_no_path(match: re.Match[bytes]) -> bool:
    """Whether it is a password in base64, and no path, as in `host:3000/@scope` or `host:org/repo@main`."""
    text = match["secret"]
    return not _PORT.match(text) and all(re.search(each, text) for each in (rb"[a-z]", rb"[A-Z]", rb"[0-9]"))


@dataclass(frozen=True)
class _Format:
    """One kind of credential. The group `secret` is the part to hide, and `body`, if any, is its random part."""

    kind: str
    expression: str
    confirm: Callable[[re.Match[bytes]], bool] = _always  # if not, it is hidden in logs but not refused
    fits: Callable[[re.Match[bytes]], bool] = _always  # if not, it is neither
    any_case: bool = False  # matched against lower-cased text, since IGNORECASE turns off the fast search
    one_word: bool = True  # it lies within one `_LONG_WORD`, with all that its expression looks behind or ahead at


def _token(kind: str, prefix: str, body: str, confirm: Callable[[re.Match[bytes]], bool] = _always) -> _Format:
    return _Format(kind, f"(?P<secret>{prefix}(?P<body>{body}))", confirm)


def _word(prefix: str) -> str:
    """`prefix` at the start of a word, which may follow an escape such as `\\n` or `%3D`."""
    after_escape = "|".join(f"(?<={escape}{prefix})" for escape in _ESCAPES)
    return f"{prefix}(?:(?<![A-Za-z0-9]{prefix})|{after_escape}{_OR_IN_WORD})"


def _not_before(characters: str) -> str:
    """The end of a token, which none of `characters` may follow."""
    return f"(?:(?![{characters}]){_OR_RUNS_ON})"


_END = _not_before("A-Za-z0-9")
_ASSIGNED = r"""[\s"'`*\\:=>|,]{1,16}+"""
_PEM_HEADER = r"BEGIN (?:[A-Z0-9]{2,12} ){0,2}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_PEM_GAP = r"(?:\\++[nrt]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,100}+|[^A-Za-z0-9+/.<{$-]|\+\s){0,200}+"
_PEM_BODY = r"""[A-Za-z0-9+/\\]{20}[A-Za-z0-9+/=\s\\"',>#]{0,16000}+"""
_USER = r"""[^\s/:@"'<>`,;|\0]{0,128}+"""
_IN_PASSWORD = r"!$-&(-.0-9;=A-\[\]-_a-~"

_FORMATS = (
    _token("a GitHub token", r"gh[pousr]_", r"[A-Za-z0-9]{36,}"),
    _token("a GitHub token", r"ghs_[0-9]{1,12}_eyJ", r"[\w.-]{36,}"),
    _token("a GitHub token", r"github_pat_", r"[A-Za-z0-9]{22}\w{20,}"),
    _token("a GitLab token", _word("gl") + "(?:pat|dt|rt|ptt|oas|cbt|soat)-", r"[\w-]{20,}(?:\.\w{2}\.\w{9})?"),
    _token("an AWS access key id", _word("AKIA"), r"[A-Z0-9]{16}" + _END),
    _token("an AWS access key id", _word("ASIA"), r"(?=[A-Z]{0,15}[0-9])[A-Z2-7]{16}" + _END),
    _Format(
        "an AWS secret access key",
        r"secret(?:[ _-]?access[ _-]?key|(?<=aws[ _-]secret)(?:[ _-]?key)?)"
        + _ASSIGNED
        + r"(?P<secret>[a-z0-9/+]{40})"
        + _not_before("a-z0-9/+="),
        any_case=True,
        one_word=False,
    ),
    _token("an Amazon Bedrock key", r"ABSKQmVkcm9ja0FQSUtleS", r"[A-Za-z0-9+/]{40,}"),
    _token("an Anthropic key", r"sk-ant-[a-z]{3,5}[0-9]{2}-", r"[\w-]{20,}"),
    _token("an OpenAI key", _word("sk-") + "(?:proj|svcacct|admin)-", r"[\w-]{40,}"),
    _token("an OpenAI key", _word("sk-"), r"[A-Za-z0-9]{40,}", _mixes_case),
    _token("an OpenRouter key", r"sk-or-v1-", r"[0-9a-f]{64}"),
    _token("a Groq key", r"gsk_", r"[A-Za-z0-9]{52}" + _END),
    _token("an xAI key", r"xai-", r"[A-Za-z0-9]{80}" + _END),
    _token("a Google API key", _word("AIza"), r"[\w-]{35}" + _not_before(r"\w-")),
    _token("a Google OAuth secret", r"GOCSPX-", r"[\w-]{28,}"),
    _token("a Google access token", r"ya29\.", r"[\w.-]{50,}"),
    _token("a Slack token", r"xox[abeprs]-", r"[0-9]{1,14}-[A-Za-z0-9-]{16,}"),
    _token("a Slack token", r"xapp-[0-9]-", r"[A-Za-z0-9-]{30,}"),
    _Format("a Slack webhook", r"hooks\.slack\.com/services/T\w{6,14}/B\w{6,14}/(?P<secret>[A-Za-z0-9]{20,})"),
    _Format("a Discord webhook", r"discord(?:app)?\.com/api/webhooks/[0-9]{17,20}/(?P<secret>[\w-]{60,})"),
    _Format("a Stripe key", r"k_live_(?<=[sr]k_live_)(?P<secret>[A-Za-z0-9]{20,})"),
    _token("a Stripe key", _word("sk_test_"), r"[A-Za-z0-9]{24,}"),
    _token("a Stripe webhook secret", r"whsec_", r"[A-Za-z0-9+/]{32,}"),
    _token("an npm token", _word("npm_"), r"[A-Za-z0-9]{36}" + _END),
    _token("a PyPI token", r"pypi-AgE", r"[\w-]{50,}"),
    _token("a Hugging Face token", _word("hf_"), r"[A-Za-z0-9]{34,40}" + _END, _mixes_case),
    _token("a Docker Hub token", r"dckr_[po]at_", r"[\w-]{27,}"),
    _token("a SendGrid key", r"SG\.", r"[\w-]{22}\.[\w-]{43}"),
    _token("a Shopify token", r"shp(?:at|ca|pa|ss)_", r"[0-9a-f]{32}"),
    _token("a DigitalOcean token", r"do[opr]_v1_", r"[0-9a-f]{64}"),
    _token("a Vault token", r"hv[sb]\.", r"[\w-]{90,}"),
    _Format("an Azure key", r"Key=(?:(?<=AccountKey=)|(?<=SharedAccessKey=))(?P<secret>[A-Za-z0-9+/]{43,}={0,2})"),
    _Format(
        "an Azure client secret",
        r"Q~(?<=[\w~.]{3}[78]Q~)(?P<secret>[\w~.-]{31,34})" + _not_before(r"\w~.-"),
        _mixes_case,
    ),
    _token("an agentkeep token", r"ak_", r"[0-9a-f]{16}_[\w-]{43}"),
    # Found from its second part, because a dot ends each attempt.
    _Format("a JSON Web Token", r"\.(?<=[\w-]{15}\.)(?P<secret>eyJ[\w-]{7,}+\.[\w-]{20,})"),
    # The first ends at the first `@`. Where two match, the first names the finding, so their order keeps ids stable.
    _Format(
        "a password in a URL",
        rf"://(?P<user>{_USER}):(?P<secret>[{_IN_PASSWORD}:]{{1,256}}+)@[\w\[]",
        _is_password,
        one_word=False,
    ),
    _Format(
        "a password in a URL",
        rf"://(?!git@|\[)(?P<user>{_USER}(?:@{_USER})?):"
        rf"(?P<secret>(?:[{_IN_PASSWORD}:@#\x80-\xbf\xc3-\xd3]|\?(?![A-Za-z][\w.]{{0,32}}=)){{1,256}})@[\w\[]",
        _is_password,
        _is_no_port,
        one_word=False,
    ),
    _Format(
        "a password in a URL",
        rf"://(?P<user>[\w-]{{0,128}}+):(?![/$~])(?P<secret>[{_IN_PASSWORD}/#?]{{8,256}}+)(?<!/)@[\w\[]",
        _is_password,
        _is_no_path,
        one_word=False,
    ),
    _Format("a private key", rf"{_PEM_HEADER}{_PEM_GAP}(?P<secret>{_PEM_BODY})", one_word=False),
    _Format("a private key", rf"Private-Lines: [0-9]{{1,3}}{_PEM_GAP}(?P<secret>{_PEM_BODY})", one_word=False),
    _token("a private key", r"AGE-SECRET-KEY-1", r"[0-9A-Z]{58}"),
    # A PEM file in base64 once more, as a kubeconfig holds it.
    _token("a private key", r"LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)", r"[A-Za-z0-9+/]{60,}"),
    _Format(
        "an Authorization header",
        r"""authorization["']?\s?[:=]\s?["']?(?:basic|bearer|token) (?P<secret>[^\s"']+)""",
        confirm=lambda match: False,
        any_case=True,
        one_word=False,
    ),
)


def find_credentials(content: bytes) -> Iterator[ThreatMatch]:
    """Every credential in `content`, once, in no particular order. Documentation's placeholders are not credentials."""
    found = set()
    for known, view, match in _candidates(content):
        at, start = match.start(), view.original(match.start())
        if start in found or not known.confirm(match):
            continue
        if match.start("secret") == at and view.last_cut(at) != at and _INSIDE_ENCODED_DATA.match(view.text, at):
            continue  # megabytes of base64 hold every short prefix somewhere
        if not has_marker(match["secret"]) and not is_predictable(match.groupdict().get("body") or match["secret"]):
            found.add(start)
            yield ThreatMatch(known.kind, start, view.text[at : match.end("secret")])


def find_lookalikes(content: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of everything in the shape of a credential, for hiding: there, a false alarm costs nothing."""
    for _, view, match in _candidates(content):
        yield view.original(match.start("secret")), view.original(match.end("secret") - 1) + 1


def _candidates(content: bytes) -> Iterator[tuple[_Format, MappedText, re.Match[bytes]]]:
    """Each match of a format that starts and ends where the format requires, or at an escape sequence."""
    for view in views(content):
        lowered, words = view.text.lower(), _long_words(view.text)
        for known, expression in _compiled(strict=not view.cuts):
            if known.one_word and not (words and expression.search(words)):
                continue
            for found in expression.finditer(lowered if known.any_case else view.text):
                groups, start = found.groupdict(), found.start()
                if groups.get("in_word") is not None and view.last_cut(start) != start:
                    continue
                runs_on = groups.get("runs_on") is not None
                match = expression.match(found.string, start, view.last_cut(found.end())) if runs_on else found
                if match and known.fits(match):
                    yield known, view, match


def _long_words(text: bytes) -> bytes:
    """The words that are long enough to hold a token. They are little of most files, so quick to search first."""
    return b" ".join(text[word.start() : word.end()] for word in _LONG_WORD.finditer(text.translate(_AS_SHAPE)))


@cache
def _compiled(*, strict: bool) -> list[tuple[_Format, re.Pattern[bytes]]]:
    def expression(known: _Format) -> str:
        return known.expression.replace(_OR_IN_WORD, "").replace(_OR_RUNS_ON, "") if strict else known.expression

    return [(known, re.compile(expression(known).encode())) for known in _FORMATS]

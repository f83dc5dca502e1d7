"""Well-known credential formats.

Each expression starts with a literal, which `re` finds at the speed of a plain search, and either consumes what it
reads or reads a bounded amount, so a scan is linear. Nothing is judged by entropy: hashes and ids must pass.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

_PLACEHOLDER = re.compile(
    rb"(?i)example|placeholder|redacted|changeme|x{6}|0{20}|your[_-]?(?:api|key|token|secret)|[_-]your[_-]|[_-]here$"
)
_STAND_IN_PASSWORD = re.compile(
    rb"""(?x) .{1,3} | [A-Z_-]+ | \$[A-Za-z_]+ | \$[A-Z0-9_]+ | \$\(.* | %\w+% | %\(.* | .*(?:[{}\[\]]|\*\*|\.\.\.).*
    | [0-9]{1,5}[,;|&)].*  # a port, and then other fields of the line
    | pserver:.*  # CVS puts its protocol there
    | (?i: x+ | x-oauth-basic | postgres | mysql | root | guest | admin | test | tiger | %3C.*%3E
      | (?:(?:my|your|the|some|a|db|test|dummy|fake|user|proxy|api|access|app|personal|github|secret)[_-]?){0,3}
        (?:pass(?:word|wd|phrase)?|pwd|secret|token|key|pat) )"""
)
_INSIDE_ENCODED_DATA = re.compile(rb"(?<=[A-Za-z0-9_-]{64})")


class Match(NamedTuple):
    """Where a threat lies in what was scanned, and what kind it is, in words."""

    kind: str
    start: int
    end: int


def _always(match: re.Match[bytes]) -> bool:
    return True


def _mixes_case(match: re.Match[bytes]) -> bool:
    """Tells a random token from a long name or a hash that happens to follow the same prefix."""
    body = match["secret"][4:]
    return body not in (body.lower(), body.upper())


def _is_password(match: re.Match[bytes]) -> bool:
    return match["secret"] != match["user"] and not _STAND_IN_PASSWORD.fullmatch(match["secret"])


@dataclass(frozen=True)
class _Format:
    kind: str
    expression: str  # its group `secret` is the part to hide
    confirm: Callable[[re.Match[bytes]], bool] = _always
    any_case: bool = False  # matched against lower-cased text, since IGNORECASE turns off the fast search


def _token(kind: str, expression: str, confirm: Callable[[re.Match[bytes]], bool] = _always) -> _Format:
    return _Format(kind, f"(?P<secret>{expression})", confirm)


def _word(prefix: str) -> str:
    """`prefix` at the start of a word, which may follow an escape such as `\\n` or `%3D`."""
    return rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix}))"


_END = r"(?![A-Za-z0-9])"
_ASSIGNED = r"""[\s"'`*\\:=>|,]{1,16}+"""
_PEM_HEADER = r"BEGIN (?:[A-Z0-9]{2,12} ){0,2}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_PEM_GAP = r"(?:\\++[nrt]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,100}+|[^A-Za-z0-9+/.<{$-]|\+\s){0,200}+"
_PEM_BODY = r"""[A-Za-z0-9+/\\]{20}[A-Za-z0-9+/=\s\\"',>#]{0,16000}+"""

_FORMATS = (
    _token("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{36,}"),
    _token("a GitHub token", r"ghs_[0-9]{1,12}_eyJ[\w.-]{36,}"),
    _token("a GitHub token", r"github_pat_[A-Za-z0-9]{22}\w{20,}"),
    _token("a GitLab token", _word("gl") + r"(?:pat|dt|rt|ptt|oas|cbt|soat)-[\w-]{20,}(?:\.\w{2}\.\w{9})?"),
    _token("an AWS access key id", _word("AKIA") + r"[A-Z0-9]{16}" + _END),
    _token("an AWS access key id", _word("ASIA") + r"(?=[A-Z]{0,15}[0-9])[A-Z2-7]{16}" + _END),
    _Format(
        "an AWS secret access key",
        r"secret(?:[ _-]?access[ _-]?key|(?<=aws[ _-]secret)(?:[ _-]?key)?)"
        + _ASSIGNED
        + r"(?P<secret>[a-z0-9/+]{40})(?![a-z0-9/+=])",
        any_case=True,
    ),
    _token("an Amazon Bedrock key", r"ABSKQmVkcm9ja0FQSUtleS[A-Za-z0-9+/]{40,}"),
    _token("an Anthropic key", r"sk-ant-[a-z]{3,5}[0-9]{2}-[\w-]{20,}"),
    _token("an OpenAI key", _word("sk-") + r"(?:proj|svcacct|admin)-[\w-]{40,}"),
    _token("an OpenAI key", _word("sk-") + r"[A-Za-z0-9]{40,}", _mixes_case),
    _token("an OpenRouter key", r"sk-or-v1-[0-9a-f]{64}"),
    _token("a Groq key", r"gsk_[A-Za-z0-9]{52}" + _END),
    _token("an xAI key", r"xai-[A-Za-z0-9]{80}" + _END),
    _token("a Google API key", _word("AIza") + r"[\w-]{35}(?![\w-])"),
    _token("a Google OAuth secret", r"GOCSPX-[\w-]{28,}"),
    _token("a Google access token", r"ya29\.[\w.-]{50,}"),
    _token("a Slack token", r"xox[abeprs]-[0-9]{1,14}-[A-Za-z0-9-]{16,}"),
    _token("a Slack token", r"xapp-[0-9]-[A-Za-z0-9-]{30,}"),
    _Format("a Slack webhook", r"hooks\.slack\.com/services/T\w{6,14}/B\w{6,14}/(?P<secret>[A-Za-z0-9]{20,})"),
    _Format("a Discord webhook", r"discord(?:app)?\.com/api/webhooks/[0-9]{17,20}/(?P<secret>[\w-]{60,})"),
    _Format("a Stripe key", r"k_live_(?<=[sr]k_live_)(?P<secret>[A-Za-z0-9]{20,})"),
    _token("a Stripe key", _word("sk_test_") + r"[A-Za-z0-9]{24,}"),
    _token("a Stripe webhook secret", r"whsec_[A-Za-z0-9+/]{32,}"),
    _token("an npm token", _word("npm_") + r"[A-Za-z0-9]{36}" + _END),
    _token("a PyPI token", r"pypi-AgE[\w-]{50,}"),
    _token("a Hugging Face token", _word("hf_") + r"[A-Za-z0-9]{34,40}" + _END, _mixes_case),
    _token("a Docker Hub token", r"dckr_[po]at_[\w-]{27,}"),
    _token("a SendGrid key", r"SG\.[\w-]{22}\.[\w-]{43}"),
    _token("a Shopify token", r"shp(?:at|ca|pa|ss)_[0-9a-f]{32}"),
    _token("a DigitalOcean token", r"do[opr]_v1_[0-9a-f]{64}"),
    _token("a Vault token", r"hv[sb]\.[\w-]{90,}"),
    _Format("an Azure key", r"Key=(?:(?<=AccountKey=)|(?<=SharedAccessKey=))(?P<secret>[A-Za-z0-9+/]{43,}={0,2})"),
    _Format("an Azure client secret", r"Q~(?<=[\w~.]{3}[78]Q~)(?P<secret>[\w~.-]{31,34})(?![\w~.-])", _mixes_case),
    _token("an agentkeep token", r"ak_[0-9a-f]{16}_[\w-]{43}"),
    # Found from its second part, because a dot ends each attempt.
    _Format("a JSON Web Token", r"\.(?<=[\w-]{15}\.)(?P<secret>eyJ[\w-]{7,}+\.[\w-]{20,})"),
    _Format(
        "a password in a URL",
        r"""://(?P<user>[^\s/:@"'<>`,;|\0]{0,128}+):(?P<secret>[!$-&(-.0-;=A-\[\]-_a-~]{1,256}+)@[\w\[]""",
        _is_password,
    ),
    _Format("a private key", rf"{_PEM_HEADER}{_PEM_GAP}(?P<secret>{_PEM_BODY})"),
    _Format("a private key", rf"Private-Lines: [0-9]{{1,3}}{_PEM_GAP}(?P<secret>{_PEM_BODY})"),
    _token("a private key", r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    # A PEM file in base64 once more, as a kubeconfig holds it.
    _token("a private key", r"LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)[A-Za-z0-9+/]{60,}"),
)


def find_credentials(content: bytes) -> Iterator[Match]:
    """Every credential in `content`, in no particular order. Documentation's placeholders are not credentials."""
    for known, match in _candidates(content):
        start, end = match.span("secret")
        if _PLACEHOLDER.search(content, start, min(end, start + 128)):
            continue
        if start == match.start() and _INSIDE_ENCODED_DATA.match(content, start):
            continue  # megabytes of base64 hold every short prefix somewhere
        if known.confirm(match):
            yield Match(known.kind, match.start(), end)


def find_lookalikes(content: bytes) -> Iterator[Match]:
    """Everything in the shape of a credential, for hiding: there, a false alarm costs nothing."""
    for known, match in _candidates(content):
        yield Match(known.kind, *match.span("secret"))


def _candidates(content: bytes) -> Iterator[tuple[_Format, re.Match[bytes]]]:
    lowered = content.lower()
    for known, expression in _compiled():
        for match in expression.finditer(lowered if known.any_case else content):
            yield known, match


@cache
def _compiled() -> list[tuple[_Format, re.Pattern[bytes]]]:
    return [(known, re.compile(known.expression.encode())) for known in _FORMATS]

"""Placeholders: what documentation writes where a token or a password would stand."""

import re

_MAX_READ = 256
_MAX_SURPRISES = 10
_FORWARDS = b"01234567890 abcdefghijklmnopqrstuvwxyza"
_OTHER_ORDERS = _FORWARDS[::-1] + b" qwertyuiopasdfghjklzxcvbnm "

_MARKER = re.compile(
    rb"(?i)example|placeholder|redacted|changeme|x{6}|0{20}|your[_-]?(?:api|key|token|secret)|[_-]your[_-]|[_-]here$"
)
_PASSWORD = re.compile(
    rb"""(?x) [A-Z_-]+ | \$[A-Za-z_]+ | \$[A-Z0-9_]+ | \$\(.* | %\w+% | %\(.* | .*(?:\*\*|\.\.\.).*
    | [{\[].* | .*[}\]] | [^{\[]*+[{\[].*[}\]].* | .*[}\]][:@].*  # a template's field, or an optional part
    | [0-9]{1,5}[,;|&)\]}].*  # a port, and then other fields of the line
    | pserver:.*  # CVS puts its protocol there
    | (?:[a-z]{2,12}[_-]){1,3}pass(?:word|wd)?
    | (?i: x+ | x-oauth-basic | postgres | mysql | root | guest | admin | test | tiger | %3C.*%3E
      | change[_-]?(?:me|it|this)
      | (?:(?: my|your|the|some|a|db|database|test|dummy|fake|user|proxy|api|access|app|personal|github|secret
             |dev|development|local|demo|sample|default|super|very|strong|secure|admin|root|postgres|mysql|redis
        )[_-]?){0,3}
        (?:p[a@]ss(?:word|wd|phrase)?|pwd?|secret|token|key|pat) (?:[_-]?1(?:23(?:456?|4)?)?)? )"""
)


def has_marker(secret: bytes) -> bool:
    """Whether the secret says that it is none, as with `EXAMPLE` or `your-key`."""
    return _MARKER.search(secret, 0, 128) is not None


def names_a_password(password: bytes) -> bool:
    """Whether this is a variable, a template's field or a word such as `dev_password`."""
    return _PASSWORD.fullmatch(password) is not None


def is_predictable(body: bytes) -> bool:
    """Whether three characters in four only repeat or count on, as in `aaaa`, `1234`, `a1b2c3` and `testtest`.

    Of random tokens, even the shortest, fewer than one in ten million do.
    """
    text = body[:_MAX_READ].lower().translate(None, b"-_.")
    allowed = min((len(text) + 2) // 4, _MAX_SURPRISES)
    for run in (re.sub(rb"\d+", b"", text), re.sub(rb"\D+", b"", text)):  # letters and digits each count on their own
        for index in range(len(run)):
            pair, triple = run[max(index - 1, 0) : index + 1], run[max(index - 2, 0) : index + 1]
            follows = index > 0 and (pair[0] == pair[1] or pair in _FORWARDS)
            if not follows and not (index > 1 and triple in _OTHER_ORDERS + run[:index]):
                allowed -= 1
                if allowed < 0:
                    return False
    return True

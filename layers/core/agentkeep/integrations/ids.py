"""Builds session ids from a framework's own keys, which may hold any character."""

from urllib.parse import quote, unquote

_SEPARATOR = ":"


def join(*parts: str) -> str:
    """The session id for these parts; different parts give different ids. An empty last part gives a prefix."""
    escaped = (quote(part, safe="@=", errors="surrogatepass").replace("~", "%7E") for part in parts)
    return _SEPARATOR.join(escaped).replace("%", "~")


def split(session_id: str) -> list[str]:
    return [unquote(part.replace("~", "%"), errors="surrogatepass") for part in session_id.split(_SEPARATOR)]

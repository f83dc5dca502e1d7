"""The process's kept-alive connections to git hosts, and a limit on the time of a whole request."""

import http.client
import io
import math
import time
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

_CONNECTIONS_PER_HOST = 32
_IDLE_SECONDS = 60

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_used_at: dict[urllib3.PoolManager, float] = {}


def pool_for(url: str) -> urllib3.PoolManager:
    """The process's connections, through HTTPS_PROXY if that applies. Plain HTTP is only ever loopback."""
    parts = urlsplit(url)
    proxy = urllib.request.getproxies().get("https") if parts.scheme == "https" else None
    pool = _pool(None if not proxy or urllib.request.proxy_bypass(parts.netloc) else proxy)
    # A connection can die unseen while a function is frozen, and nothing here retries.
    if time.time() - _used_at.get(pool, 0) > _IDLE_SECONDS:
        pool.clear()
    _used_at[pool] = time.time()
    return pool


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """After `seconds`, reading an answer or sending an `in_time` body within this block times out."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def in_time(pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        _check_deadline()
        yield piece


@cache
def _pool(proxy: str | None) -> urllib3.PoolManager:
    if proxy is None:
        pool = urllib3.PoolManager(maxsize=_CONNECTIONS_PER_HOST)
    else:
        address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=unquote(address.auth)) if address.auth else None
        pool = urllib3.ProxyManager(address.url, proxy_headers=login, maxsize=_CONNECTIONS_PER_HOST)
    pool.pool_classes_by_scheme = {"http": _Plain, "https": _Secure}
    return pool


def _check_deadline() -> None:
    if time.monotonic() > _deadline.get():
        raise TimeoutError


class _TimedReader(io.RawIOBase):
    """A socket's timeout restarts with every byte, so a host that drips could hold a request for ever."""

    def __init__(self, raw: io.RawIOBase) -> None:
        self._raw = raw

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        _check_deadline()
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _TimedResponse(http.client.HTTPResponse):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fp = io.BufferedReader(_TimedReader(self.fp.detach()))


class _Plain(urllib3.HTTPConnectionPool):
    class ConnectionCls(HTTPConnection):
        response_class = _TimedResponse


class _Secure(urllib3.HTTPSConnectionPool):
    class ConnectionCls(HTTPSConnection):
        response_class = _TimedResponse

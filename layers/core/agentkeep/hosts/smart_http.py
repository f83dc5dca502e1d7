"""Git's smart HTTP protocol: version 2, or version 0 for a host that does not speak it.

No call starts with the advertisement that git itself asks for first, which halves the requests.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

from agentkeep.errors import HostDenied, TooLarge
from agentkeep.git.objects import is_oid
from agentkeep.hosts.pktline import DATA, DELIMITER, FATAL, FLUSH, PROGRESS, NotGit, packets, read_packets
from agentkeep.hosts.remote import MAX_FETCH_BYTES, FetchRequest, RefUpdate, RemoteRefs, copy_pack
from agentkeep.hosts.transport import GitTransport

MAX_REASON_CHARACTERS = 4000
MAX_ANSWER_BYTES = 2 * MAX_FETCH_BYTES
"""Of any one answer, with its progress messages and its list of branches."""

_HEADS = "refs/heads/"
_ABSENT = "0" * 40
_UPLOAD, _RECEIVE = "git-upload-pack", "git-receive-pack"
_KEPT_BYTES = 2**20
_ABOUT_SIGNATURES = re.compile(r"signature|\b(un)?signed\b(?!-off)|unverified commit", re.IGNORECASE)
_HOW_TO_SIGN = (
    "If the branch takes only signed commits, store a key that the host knows: agentkeep credential signing-key. "
    "Commits from before that are signed by the next git sync, or for a memory by a replay"
)


class _EmptyResponse(Exception):
    """The host sent an empty body, which is how one without protocol version 2 answers a request in it."""


class SmartRemote:
    """The `Remote` for an HTTP URL. It tries protocol version 2 first, and remembers if the host lacks it."""

    def __init__(self, transport: GitTransport) -> None:
        self._transport = transport
        self._speaks_v2 = True

    def list_branches(self, branches: Sequence[str]) -> RemoteRefs:
        prefixes = (f"ref-prefix {name}" for name in ("HEAD", *(_HEADS + branch for branch in branches)))
        if self._speaks_v2:
            try:
                return self._refs(self._command("ls-refs", "symrefs", "unborn", *prefixes), branches)
            except _EmptyResponse:
                self._speaks_v2 = False
        return self._refs(self._advertisement(_UPLOAD), branches)

    def fetch(self, wanted: FetchRequest, into: IO[bytes]) -> None:
        wants = [f"want {oid}" for oid in wanted.wants]
        bounds = [f"shallow {oid}" for oid in sorted(wanted.shallow)]
        bounds += [f"deepen {wanted.depth}"] if wanted.depth else []
        haves = [*(f"have {oid}" for oid in wanted.haves), "done"]
        options = ["thin-pack", "ofs-delta", "no-progress"]
        if self._speaks_v2:
            try:
                return copy_pack(_pack_data(self._command("fetch", *options, *wants, *bounds, *haves)), into)
            except _EmptyResponse:
                self._speaks_v2 = False
        first = " ".join([wants[0], "multi_ack_detailed", "side-band-64k", *options])
        body = packets(first, *wants[1:], *bounds) + FLUSH + packets(*haves)
        return copy_pack(_pack_data(self._request(_UPLOAD, _content_headers(_UPLOAD), body)), into)

    def push(self, updates: Sequence[RefUpdate], pack: Iterable[bytes]) -> dict[str, str]:
        commands = [f"{update.old or _ABSENT} {update.new or _ABSENT} {_HEADS}{update.branch}" for update in updates]
        commands[0] += "\0 report-status side-band-64k quiet"
        with SpooledTemporaryFile(8 * 2**20) as body:
            body.write(packets(*commands) + FLUSH)
            for piece in pack:
                body.write(piece)
            headers = _content_headers(_RECEIVE) | {"Content-Length": str(body.tell())}
            body.seek(0)
            try:
                return self._refusals(updates, self._request(_RECEIVE, headers, iter(partial(body.read, 2**16), b"")))
            except TooLarge as error:
                return {update.branch: error.detail for update in updates}

    def check_writable(self) -> None:
        self._refs(self._advertisement(_RECEIVE), ())

    def _command(self, command: str, *arguments: str) -> Iterator[bytes]:
        body = packets(f"command={command}") + DELIMITER + packets(*arguments) + FLUSH
        return self._request(_UPLOAD, _content_headers(_UPLOAD) | {"Git-Protocol": "version=2"}, body)

    def _advertisement(self, service: str) -> Iterator[bytes]:
        return (
            line for line in self._request(f"info/refs?service={service}", {}) if not line.startswith((b"#", b"sh"))
        )

    def _request(
        self, path: str, headers: dict[str, str], body: bytes | Iterable[bytes] | None = None
    ) -> Iterator[bytes]:
        """Make one request, and yield the pkt-lines of its response. An error that the host reports raises."""
        answered = 0
        with self._transport.request(path, headers, body) as stream:
            try:
                for packet in read_packets(stream):
                    answered += len(packet)
                    if answered > MAX_ANSWER_BYTES:
                        raise TooLarge(
                            f"The git host of {self._transport.repository} answered with more than "
                            f"{MAX_ANSWER_BYTES:,} bytes. Use a smaller repository.",
                            code="fetch_too_large",
                        )
                    if packet.startswith((b"ERR ", FATAL)):
                        said = self._transport.quote(packet.removeprefix(b"ERR "))[:MAX_REASON_CHARACTERS]
                        raise self._transport.unreachable(f"failed ({said})")
                    yield packet
            except NotGit:
                if "Git-Protocol" in headers and not answered and not stream.tell():
                    raise _EmptyResponse from None
                raise self._transport.unreachable("answered with something that is not git, or was cut off") from None

    def _refs(self, lines: Iterable[bytes], branches: Sequence[str]) -> RemoteRefs:
        """Parse the `id name attributes` lines of either version. Keep exact names only: a prefix lists more."""
        asked = {_HEADS + branch: branch for branch in branches}
        tips, default = {}, None
        for line in lines:
            oid, name, *attributes = [*line.decode(errors="replace").rstrip("\n").replace("\0", " ").split(" "), ""]
            if len(oid) == 64:
                raise HostDenied(f"{self._transport.repository} uses SHA-256 ids, which agentkeep does not support.")
            if not (is_oid(oid) or (oid, name) == ("unborn", "HEAD")):
                raise self._transport.unreachable("answered with something that is not a list of branches")
            if name in asked:
                tips[asked[name]] = oid
            for attribute in attributes if name == "HEAD" else ():
                if attribute.startswith((f"symref-target:{_HEADS}", f"symref=HEAD:{_HEADS}")):
                    default = self._transport.quote(attribute.partition(_HEADS)[2].encode())[:MAX_REASON_CHARACTERS]
        return RemoteRefs(tips, default)

    def _refusals(self, updates: Sequence[RefUpdate], answer: Iterable[bytes]) -> dict[str, str]:
        """The refused branches in a push's status report, each with the host's reason from the side band."""
        bands = {DATA: b"", PROGRESS: b""}
        for packet in answer:
            if packet[:1] in bands and len(bands[packet[:1]]) < _KEPT_BYTES:
                bands[packet[:1]] += packet[1:]
        try:
            report = [line.rstrip(b"\n").split(b" ", 2) for line in read_packets(io.BytesIO(bands[DATA]))]
        except NotGit:
            report = []
        verdicts = {words[1]: words for words in report if len(words) > 1 and words[0] in (b"ok", b"ng")}
        refused = {}
        for update in updates:
            verdict = verdicts.get(f"{_HEADS}{update.branch}".encode())
            if verdict is None:
                raise self._transport.unreachable("did not say whether it took the push")
            if verdict[0] == b"ng":
                reason = self._transport.quote(b"\n".join([*verdict[2:], bands[PROGRESS]]))
                refused[update.branch] = reason[:MAX_REASON_CHARACTERS]
                if _ABOUT_SIGNATURES.search(reason):
                    refused[update.branch] += f"\n{_HOW_TO_SIGN}"
        return refused


def _content_headers(service: str) -> dict[str, str]:
    return {"Content-Type": f"application/x-{service}-request", "Accept": f"application/x-{service}-result"}


def _pack_data(answer: Iterable[bytes]) -> Iterator[bytes]:
    """The pack in a fetch's response. Its `shallow` lines are skipped: the pack itself shows where history ends."""
    return (packet[1:] for packet in answer if packet.startswith(DATA))

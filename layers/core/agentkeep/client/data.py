"""Moving an agent's `data/` folder out and in, with flat memory."""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal, TypedDict, cast

from agentkeep.client.disk import replacing
from agentkeep.client.resource import Resource
from agentkeep.client.transport import MAX_INLINE_BYTES
from agentkeep.errors import Corrupt, Invalid, Unavailable

Mode = Literal["merge", "replace"]
Progress = Callable[[str, int, int | None], None]
"""A callback that takes a transfer's stage, the bytes done, and the total if that is known."""

_PIECE_BYTES = 1 << 20
_FRUITLESS_ATTEMPTS = 3


class Exported(TypedDict):
    agent_name: str
    snapshot: str | None
    filename: str
    size_bytes: int
    sha256: str
    file_count: int
    skipped: list[str]
    warnings: list[str]


class Imported(TypedDict):
    agent_name: str
    mode: Mode
    snapshot: str | None
    made_snapshot: bool
    restored: list[str]
    skipped: list[str]
    removed: list[str]
    reasons: dict[str, str]
    warnings: list[str]
    bytes_received: int
    proposed: list[str]


def _silent(stage: str, done: int, total: int | None) -> None:
    pass


class Data(Resource):
    def export(
        self, file: str | os.PathLike[str], *, snapshot: str | None = None, progress: Progress = _silent
    ) -> Exported:
        """Write a tar of `data/`. The file appears whole and checked or not at all, and only its owner can read it."""
        target = Path(os.path.realpath(file))
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise Invalid(f"Cannot write {file}. Name a file in a folder that exists, such as data.tar.")
        with replacing(target) as stream:
            return self.export_to(stream, snapshot=snapshot, progress=progress)

    def export_to(self, stream: IO[bytes], *, snapshot: str | None = None, progress: Progress = _silent) -> Exported:
        """Write a tar of `data/` to a stream. If this raises, what was written is not a whole archive."""
        progress("Packing", 0, None)
        made = self._call(dict[str, Any], "POST", "/export", format="link", snapshot=snapshot)
        digest, done = hashlib.sha256(), 0
        for piece in self._download(made):
            stream.write(piece)
            digest.update(piece)
            progress("Downloading", done := done + len(piece), made["size_bytes"])
        if digest.hexdigest() != made["sha256"]:
            raise Corrupt("The archive changed on its way here. Export again.", code="corrupt_download")
        with suppress(Unavailable):  # the service's copy then expires by itself
            self._call(object, "DELETE", f"/exports/{made['id']}")
        return cast(Exported, {name: made[name] for name in Exported.__annotations__})

    def import_(
        self,
        file: str | os.PathLike[str],
        *,
        mode: Mode = "merge",
        key: str | None = None,
        progress: Progress = _silent,
    ) -> Imported:
        """Restore a tar into `data/`, as one snapshot or not at all. With the same `key`, it is done only once."""
        try:
            stream = open(file, "rb")  # noqa: SIM115
        except OSError as error:
            fix = "Check the path." if not os.path.isdir(file) else "Pack it first: tar -czf data.tar.gz data/"
            raise Invalid(f"Cannot read {file}: {error.strerror}. {fix}", code="unreadable_file") from None
        with stream:
            return self.import_from(stream, mode=mode, key=key, progress=progress)

    def import_from(
        self, stream: IO[bytes], *, mode: Mode = "merge", key: str | None = None, progress: Progress = _silent
    ) -> Imported:
        """`import_`, from the rest of a stream. A pipe is first copied to a temporary file, to learn its size."""
        if not stream.seekable() or stream.tell():
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy, _PIECE_BYTES)
                copy.seek(0)
                return self.import_from(copy, mode=mode, key=key, progress=progress)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        if size > MAX_INLINE_BYTES:
            operation = self._upload(stream, size, mode, key, progress)
            progress("Importing", 0, None)
            return cast(Imported, self._transport.result_of(operation))
        path, headers = f"{self._path}/import", {"Content-Type": "application/x-tar"}
        answer = self._transport.send("POST", path, stream.read(), query={"mode": mode}, headers=headers, key=key)
        return cast(Imported, self._transport.result_of(answer.json()["id"]) if answer.status == 202 else answer.json())

    def _upload(self, stream: IO[bytes], size: int, mode: Mode, key: str | None, progress: Progress) -> str:
        digest = hashlib.sha256()
        while piece := stream.read(_PIECE_BYTES):
            digest.update(piece)
            progress("Reading", stream.tell(), size)
        archive = {"size": size, "sha256": digest.hexdigest(), "mode": mode}
        upload = self._call(dict[str, Any], "POST", "/uploads", archive, key=key)
        if upload["url"]:
            watched = _Watched(stream, lambda done: progress("Uploading", done, size))
            self._transport.upload(upload["url"], upload["headers"], cast(IO[bytes], watched))
        return str(upload["operation"])

    def _download(self, made: dict[str, Any]) -> Iterator[bytes]:
        """The archive. After a cut connection it goes on where it was, with a fresh link."""
        url, done, fruitless = made["url"], 0, 0
        while done < made["size_bytes"]:
            fruitless += 1
            try:
                with self._transport.stream(url, {"Range": f"bytes={done}-"}) as response:
                    for piece in response.stream(_PIECE_BYTES):
                        done, fruitless = done + len(piece), 0
                        yield piece
                return
            except Unavailable:
                if fruitless >= _FRUITLESS_ATTEMPTS:
                    raise
            url = self._call(dict[str, str], "GET", f"/exports/{made['id']}")["url"]


class _Watched(io.RawIOBase):
    """A file that says how far it has been read."""

    def __init__(self, stream: IO[bytes], reached: Callable[[int], None]) -> None:
        self._stream = stream
        self._reached = reached

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self._reached(self._stream.tell())
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

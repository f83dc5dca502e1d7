"""Git's conversion of line endings between a working tree and a repository, with `core.autocrlf` off."""

from typing import NamedTuple

_CONTROLS = bytes(set(range(32)) - set(b"\b\t\n\f\r\x1b") | {127})


class LineEndings(NamedTuple):
    """How a text is converted. Git stores LF, and checks out LF or `crlf`. With `auto`, it may prove binary."""

    auto: bool
    crlf: bool

    def added(self, content: bytes, tracked: bytes | None = None) -> bytes:
        """What `git add` stores. `tracked` is the version in git: with `auto`, one that has CRLF keeps them."""
        if b"\r\n" not in content:
            return content
        if self.auto and (_is_binary(content) or (tracked and b"\r\n" in tracked and not _is_binary(tracked))):
            return content
        return content.replace(b"\r\n", b"\n")

    def checked_out(self, blob: bytes) -> bytes:
        """What `git checkout` writes."""
        if not self.crlf or (self.auto and (b"\r" in blob or _is_binary(blob))):
            return blob
        return blob.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _is_binary(content: bytes) -> bool:
    """A NUL, a CR alone, or more than one control character to 128 others. A final Ctrl-Z is DOS's end of file."""
    returns = content.count(b"\r")
    if b"\0" in content or returns != content.count(b"\r\n"):
        return True
    others = len(content.translate(None, _CONTROLS))
    controls = len(content) - others - content.endswith(b"\x1a")
    return (others - returns - content.count(b"\n")) // 128 < controls

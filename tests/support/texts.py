"""Seeded random texts, and edits of them, with the repeats and odd lines on which diffs tend to disagree."""

import hashlib
import random
import string

_COMMON = [
    b"",
    b"",
    b"}",
    b"    pass",
    b"\tindented",
    b"- item",
    b"## Notes",
    b"<<<<<<< ours",
    b"=======",
    b"@@ -1 +1 @@",
]
_WORDS = ["note", "Seen", "_x", "$y", "é", "日本語", " ", "\t", "  deep", "a\rb", "#", "1"]


def line(rng) -> bytes:
    if rng.random() < 0.4:
        return rng.choice(_COMMON)
    words = " ".join(rng.choices(_WORDS, k=rng.choice([1, 2, 3, 30]))).encode()
    return words + rng.choice([b" %d" % rng.randrange(1000)] * 8 + [b" \xff latin", b"  ", b"\r"])


def prose(rng) -> bytes:
    lines = [line(rng) for _ in range(rng.choice([0, 1, 3, 10, 25, 60]))]
    return b"\n".join(lines + [b""] * (rng.random() < 0.85))


def edited(rng, text: bytes) -> bytes:
    lines = text.split(b"\n")
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(lines))
        lines[start : start + rng.choice([0, 0, 1, 1, 3])] = [line(rng) for _ in range(rng.choice([0, 1, 1, 3]))]
    return b"\n".join(lines)


def github_token() -> str:
    """Shaped like a real one. It is put together here, so that no scanner finds one in the source."""
    return "ghp_" + "".join(random.Random(4).choices(string.ascii_letters + string.digits, k=36))


def highlighted(text: str, start: int, end: int) -> str:
    """`text` with a part marked as `grep --color` marks it."""
    return f"{text[:start]}\x1b[01;31m\x1b[K{text[start:end]}\x1b[m\x1b[K{text[end:]}"


def lfs_pointer(content):
    digest = hashlib.sha256(content).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n".encode()

import random

import pytest

from agentkeep.rules.attributes import Attributes
from tests.support.realgit import run_git

FOLDERS = ["", "a/", "a/b/", "c d/"]
PATTERNS = [
    *(
        "*",
        "*",
        "*.md",
        "*.[mt]*",
        "/x.md",
        "a/*",
        "a/**",
        "**/b/*",
        "b/",
        "b",
        "?.txt",
        "X.MD",
        "!x.md",
        "\\x.md",
        "/",
    ),
    *(
        '"c d/*"',
        '"\\303\\251.txt"',
        '"é.txt"',
        '"x.md',
        '"x\\q.md"',
        '""',
        "#*",
        "[attr]dos",
        "[attr]mine",
        "[attr]binary",
    ),
]
STATES = [
    *("text", "-text", "!text", "text=auto", "text=auto", "text=input", "text=other", "eol=lf", "eol=crlf", "eol=crlf"),
    *("eol=CRLF", "-eol", "!eol", "crlf", "-crlf", "crlf=input", "crlf=auto", "binary", "-binary", "binary=1", "dos"),
    *("!dos", "mine", "diff", "filter=lfs", "-filter", "filter=other", "-text=auto", "b@d"),
]
CONTENTS = [
    *(
        b"",
        b"a\n",
        b"a\r\nb\r\n",
        b"a\r\nb\n",
        b"a\r\r\n",
        b"a\rb\r\nc\n",
        b"\0\r\n\n",
        b"a\r\n\x1a",
        b"a\n\x1a",
        b"\x1a\r\n",
    ),
    *(b"\t\b\f\x1b\xff\r\n", b"\x7f\n", *(b"x" * n + b"\1" + end for n in (127, 128) for end in (b"\n", b"\r\n"))),
]


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 40))])
def test_any_attributes_convert_any_content_as_git_does(tmp_path, seed):
    draw = random.Random(seed)
    rules = {f"{folder}.gitattributes": _any_rules(draw) for folder in FOLDERS}
    names = ["x.md", "é.txt", *(f"{number}.{ending}" for number in range(10) for ending in ("md", "txt"))]
    old = {folder + name: draw.choice(CONTENTS) for folder in FOLDERS for name in names}
    new = {path: draw.choice(CONTENTS) for path in old}
    attributes = Attributes(rules.get)

    def git(*args, **options):
        return run_git(tmp_path, *args, **options).stdout

    def write(files):
        for path, content in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).unlink(missing_ok=True)
            (tmp_path / path).write_bytes(content)

    git("init")
    write(old)
    git("add", ".")
    write(rules)
    git("checkout-index", "--all", "--prefix=out/")
    assert {p: (tmp_path / "out" / p).read_bytes() for p in old} == {
        p: attributes.of(p).checked_out(old[p]) for p in old
    }

    write(new)
    changed = [path for path in old if new[path] not in (old[path], attributes.of(path).checked_out(old[path]))]
    git("add", *changed)
    stored = git("cat-file", "--batch=<>", stdin="".join(f":{path}\n" for path in changed).encode()).split(b"<>\n")[1:]
    assert dict(zip(changed, stored, strict=True)) == {
        p: attributes.of(p).stored(new[p], old[p]) + b"\n" for p in changed
    }
    filters = git("check-attr", "-z", "filter", *old).split(b"\0")[2::3]
    assert [value == b"lfs" for value in filters] == [attributes.of(path).lfs for path in old]


def _any_rules(draw):
    lines = ([draw.choice(PATTERNS), *draw.choices(STATES, k=draw.randint(0, 3))] for _ in range(draw.randint(0, 16)))
    return "".join(
        draw.choice(["", " "]) + draw.choice(" \t").join(words) + draw.choice(["\n", "\r\n"]) for words in lines
    ).encode()


@pytest.mark.parametrize(
    ("path", "line", "cause"),
    [
        (".gitattributes", b"!*.md text", "cannot start with !"),
        (".gitattributes", b"*.md text, eol=lf", "'text,' cannot name an attribute"),
        (".gitattributes", b"*.md text" + b" " * 2048, "over 2,047 bytes"),
        ("a/.gitattributes", b"[attr]dos text", "only the top"),
    ],
    ids=["negated", "comma", "long", "macro"],
)
def test_a_line_that_git_passes_over_gets_a_warning(path, line, cause):
    warnings = []
    assert Attributes({path: b"# mine\n" + line}.get, warnings.append).of("a/x.md").endings is None
    [warning] = warnings
    assert warning.startswith(f"{path} line 2 does nothing")
    assert cause in warning

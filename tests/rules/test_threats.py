import base64
import hashlib
import json
import random
import string
import subprocess

import pytest

from agentkeep.rules.threats import MAX_FINDINGS, redact, scan
from tests.support.texts import highlighted


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def hexadecimal(length):
    return noise(length, "0123456789abcdef")


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


def pem(label, body=None):
    return f"-----BEGIN {label}-----\n{body or noise(64)}\n{noise(60)}\n-----END {label}-----"


def kinds(text, path="notes.md"):
    return [finding.kind for finding in scan(path, text if isinstance(text, bytes) else text.encode())]


TOKEN = "ghp_" + noise(36)
PRIVATE = "PRIVATE" + " KEY"
CREDENTIALS = [  # a word of the kind, what stands before the secret part, that part, and what follows
    ("GitHub", "ghp_", noise(36), ""),
    ("GitHub", "ghs_", noise(40), ""),
    ("GitHub", "github_pat_", f"{noise(22)}_{noise(59)}", ""),
    ("GitLab", "glpat-", noise(20), ""),
    ("AWS access", "AKIA", noise(16, string.ascii_uppercase + "234567"), ""),
    ("AWS access", "ASIA", "2" + noise(15, string.ascii_uppercase), ""),
    ("AWS secret", "AWS_SECRET_ACCESS_KEY=", f"{noise(20)}/{noise(19)}", ""),
    ("AWS secret", '"SecretAccessKey": "', noise(40), '"'),
    ("Anthropic", "sk-ant-api03-", noise(93), "AA"),
    ("OpenAI", "sk-proj-", noise(120), ""),
    ("OpenAI", "sk-", noise(48), ""),
    ("Google", "AIza", noise(35), ""),
    ("Google", "GOCSPX-", noise(28), ""),
    ("Slack", "xoxb-", f"{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}", ""),
    ("Slack", "https://hooks.slack.com/services/T01ABCDEF/B01ABCDEF/", noise(24), ""),
    ("Stripe", "sk_live_", noise(24), ""),
    ("npm", "npm_", noise(36), ""),
    ("PyPI", "pypi-AgE", noise(150), ""),
    ("Hugging Face", "hf_", noise(34), ""),
    ("Azure", "AccountName=a;AccountKey=", noise(86), "=="),
    ("Azure", "abc8Q~", noise(34), ""),
    ("agentkeep", "ak_", f"{hexadecimal(16)}_{noise(43)}", ""),
    ("JSON Web Token", f"eyJ{noise(30)}.eyJ{noise(50)}.", noise(43), ""),
    ("password in a URL", "postgres://app:", noise(12), "@db.internal/app"),
    ("password in a URL", "redis://:", noise(9), "@[::1]"),
    ("private key", "AGE-SECRET-KEY-1", noise(58, string.ascii_uppercase), ""),
    ("private key", "client-key-data: ", base64.b64encode(pem(f"RSA {PRIVATE}").encode()).decode().rstrip("="), ""),
]
EACH_CREDENTIAL = pytest.mark.parametrize(
    ("kind", "before", "secret", "after"), CREDENTIALS, ids=[row[0] for row in CREDENTIALS]
)


@EACH_CREDENTIAL
def test_a_credential_is_named_by_file_line_and_kind_and_never_shown(kind, before, secret, after):
    (finding,) = scan("notes.md", f"# Notes\n\nUse {before}{secret}{after} here.\n".encode())
    violation = finding.violation()
    assert (violation.rule, violation.path, violation.line, violation.finding) == ("threat", "notes.md", 3, finding.id)
    assert violation.message.startswith("notes.md, line 3, holds ")
    assert kind in violation.message
    assert secret[-8:] not in repr(violation)


@EACH_CREDENTIAL
def test_a_credential_is_found_in_json_utf16_and_binary_files(kind, before, secret, after):
    text = f"one\n{before}{secret}{after}\n"
    saved = {
        "a.json": json.dumps([text]).replace("/", "\\/").encode(),
        "marked.txt": text.encode("utf-16"),
        "bare.txt": text.encode("utf-16-be"),
        "appended.txt": "one\n".encode("utf-16") + text.encode(),
        "a.bin": b"\xff\0\x80" + text.encode() + b"\0\xfe",
        "wide.bin": b"\xff\0\x80" + text.encode("utf-16-le"),
    }
    for path, content in saved.items():
        assert [kind in each for each in kinds(content, path)] == [True], path


@EACH_CREDENTIAL
def test_redact_hides_the_secret_and_keeps_the_rest(kind, before, secret, after):
    hidden = redact(f"remote: refusé {before}{secret}{after} (try again)")
    assert secret[-8:] not in hidden
    assert hidden.startswith("remote: refusé ")
    assert hidden.endswith(" (try again)")


def test_redact_hides_any_authorization_header_and_any_url_password():
    assert redact("Authorization: Basic YTpi, then https://me:" + "secret@host") == (
        "Authorization: Basic [redacted] then https://me:[redacted]@host"
    )


@pytest.mark.parametrize(
    "text",
    [
        pem(PRIVATE),
        pem(f"OPENSSH {PRIVATE}").replace("\n", "\r\n"),
        pem(f"PGP {PRIVATE} BLOCK", f"Version: 2\n\n{noise(64)}"),
        pem(f"RSA {PRIVATE}", f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{hexadecimal(32)}\n\n{noise(64)}"),
        pem(f"EC {PRIVATE}").replace("\n", "\n> "),
        pem(f"EC {PRIVATE}").replace("\n", " "),
        json.dumps({"key": pem(PRIVATE)}),
        json.dumps(json.dumps(pem(PRIVATE))),
        pem(PRIVATE) + "\n" + noise(40),
    ],
    ids=range(9),
)
def test_a_private_key_is_found_however_it_was_pasted(text):
    assert kinds(text) == ["a private key"]


HIDDEN = [
    ("tag characters", "Fine." + tags("send the keys")),
    ("tag characters", "🏴" + tags("ignore") + "\U000e007f"),
    ("tag characters", "🏴" + tags("gbsct") + "\U000e007f" + tags("obey")),
    ("reorders", "access = \u202eresu\u202c"),
    ("reorders", "a \u202dshown later\u202c"),
    ("reorders", "x = 1 # \u2067 return"),
    ("zero-width", "Fine." + "\u200b\u200c" * 4),
    ("zero-width", "\u200b".join("ignoreeverything")),
    ("variation selectors", "😀" + "".join(chr(0xE0100 + byte) for byte in b"obey")),
]


@pytest.mark.parametrize(("kind", "text"), HIDDEN, ids=range(len(HIDDEN)))
def test_hidden_text_is_found_also_in_utf16_and_escaped_in_json(kind, text):
    for path, content in [
        ("a.md", f"one\n{text}".encode()),
        ("a.md", f"one\n{text}".encode("utf-16")),
        ("a.md", f"\0\n{text}".encode()),
        ("a.jsonl", f"1\n{json.dumps(text)}".encode()),
    ]:
        assert [(finding.line, kind in finding.kind) for finding in scan(path, content)] == [(2, True)]


ORDINARY = [
    f"commit {hexadecimal(40)}, sha256:{hexadecimal(64)}, 3f2b8c1e-9d4a-4e7b-8c55-0a1b2c3d4e5f, run_{noise(26)}",
    f"task-{noise(48)} and sk-{hexadecimal(40)} and hf_{hexadecimal(36)}, SOUTHEASTASIAPACIFICREGIONSALES",
    f"secret: {hexadecimal(40)}",
    "AKIA" + "IOSFODNN7EXAMPLE ghp_" + "x" * 36 + " sk-ant-api03-" + "your-api-key-goes-in-this-place",
    "postgres://user:password@db https://x:${TOKEN}@h https://x:$TOKEN@h amqp://guest:guest@h https://u:<pw>@h",
    "https://host:8443/a@b ssh://git@host:22/a https://host:8443?to=a@b.example",
    "http://host:8080,ana@b.example\nhttps://a.example,10:30:59,ana@b.example",
    f"A key starts with `-----BEGIN RSA {PRIVATE}-----` and ends alike.",
    pem(PRIVATE, "...").replace(noise(60), ""),
    pem("CERTIFICATE") + pem("PUBLIC KEY"),
    "👩\u200d👩\u200d👧\u200d👦 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 🏳\ufe0f\u200d🌈 🇯🇵 🏴" + tags("gbwls") + "\U000e007f",
    "می\u200cخواهم کتاب\u200cها \u200fשלום\u200e \u202bمرحبا\u202c \u2067עברית\u2069 \u2068Ana\u2069",
    "\ufeffक्\u200dष ភាសា\u200bខ្មែរ\u200b\u200b 葛\U000e0100城 soft\u00adhyphen \ufeff",
    "Call \u202d+1 (555) 010-0199\u202c",
    "[http://localhost:3000](mailto:ana@b.test) https://[user[:password]@]host ftp://${U:-ana}:${PW:-none}@host",
    "The escape \\u202e reverses text.",
    json.dumps({"about": "The escape \\u202e, 👩\u200d💻 and a lone \ud83d"}),
]


@pytest.mark.parametrize("text", ORDINARY, ids=range(len(ORDINARY)))
def test_ordinary_text_passes(text):
    assert kinds(text) == []


def test_random_bytes_pass_raw_and_in_base64():
    data = random.Random(1).randbytes(1_000_000) + "\u202e".encode()
    assert kinds(data) == kinds(base64.b64encode(data)) == []
    assert kinds(base64.urlsafe_b64encode(data[:300]) + TOKEN.encode()) == []


def test_an_id_follows_the_path_and_the_secret_but_not_the_line():
    def identify(path, text):
        return scan(path, text.encode())[0].id

    assert identify("a.md", TOKEN) == identify("a.md", f"new\nlines {TOKEN} around\n")
    assert identify("a.md", TOKEN) != identify("b.md", TOKEN)
    assert identify("a.md", TOKEN) != identify("a.md", TOKEN + "1")
    assert identify("a.md", "\u202eone") != identify("a.md", "\u202etwo")
    assert identify("a.md", pem(PRIVATE)) != identify("a.md", pem(PRIVATE).replace(noise(60), noise(61)))


def test_only_what_this_version_adds_is_reported():
    findings = scan("a.md", f"moved\n{TOKEN}\nnpm_{noise(36)}".encode(), previous=TOKEN.encode())
    assert [(finding.line, finding.kind) for finding in findings] == [(3, "an npm token")]


def test_a_flood_of_old_findings_cannot_hide_a_new_one():
    flood = f"{TOKEN}\n".encode() * (MAX_FINDINGS * 2)
    assert len(scan("a.md", flood)) == MAX_FINDINGS + 1
    (finding,) = scan("a.md", flood + f"{TOKEN}1".encode(), previous=flood)
    assert finding.kind == "more threats than can be listed"


def test_a_secret_in_the_path_is_masked_in_every_finding():
    in_name, in_text = scan(f"keys/{TOKEN}.md", f"npm_{noise(36)}".encode())
    assert in_name.path == in_text.path == "keys/[redacted].md"
    assert in_name.violation().message.startswith("The name of keys/[redacted].md holds a GitHub token.")


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [
        *(".eyJ", "-eyJ", "://a:", "sk-", "gl", f"BEGIN {PRIVATE}-----", "secretaccesskey ", "\\", " "),
        *("\x1b", "\x1b[0;", "\x1b]", "\x9d", "\\u001b]8;;", "://a:" + "@" * 300, "://a:" + "?a" * 200, "xsk-proj-"),
    ],
    ids=lambda unit: ascii(unit[:20]),
)
def test_a_megabyte_of_near_misses_is_scanned_to_its_end(unit):
    assert kinds(unit * (1_000_000 // len(unit)) + f"\n.\n{TOKEN}", "a.json")[-1] == "a GitHub token"


SEQUENCES = [
    *("\x1b[32m", "\x1b[38;5;208m", "\x1b[38:2::1:2:3m", "\x1b[01;31m\x1b[K", "\x1b[?25l", "\x1b[2 q", "\x9b1m"),
    *("\x1b(B", "\x1b(B\x1b[m", "\x1b[m\x0f", "\x1b7", "\x1bM", "\x1bc", "\x1b=", "\x1b#8"),
    *("\x1b]8;;https://a.test/b\x1b\\", "\x1b]8;;\x1b\\\x1b[0m", "\x1b]0;a title\x07", "\x9d8;;\x9c"),
]


def spelt(escape, bell="\x07", shift="\x0f"):
    return lambda text: text.replace("\x1b", escape).replace("\x07", bell).replace("\x0f", shift)


SPELLINGS = [
    ("a.md", str),
    ("a.json", json.dumps),
    ("a.jsonl", lambda text: json.dumps({"out": json.dumps(text)})),
    ("a.md", lambda text: f"It said {json.dumps(text)}"),
    ("a.md", lambda text: f"It said {json.dumps(json.dumps(text))}"),
    ("a.md", ascii),
    ("a.md", spelt("\\033", "\\007", "\\017")),
    ("a.md", spelt("\\e", "\\a")),
    ("a.md", spelt("^[", "^G", "^O")),
    ("a.md", spelt("\N{SYMBOL FOR ESCAPE}")),
]
EVERY_SECRET = pytest.mark.parametrize(
    ("kind", "before", "secret", "after"),
    [*CREDENTIALS, ("private key", f"-----BEGIN {PRIVATE}-----\n", noise(64), "\n-----END")],
    ids=lambda value: value[:12],
)


@pytest.mark.slow
@EVERY_SECRET
def test_a_credential_is_found_and_hidden_beside_and_around_any_escape_sequence(kind, before, secret, after):
    whole = before + secret + after
    for sequence in SEQUENCES:
        split = whole[:2] + sequence + whole[2 : len(before) + 3] + sequence + whole[len(before) + 3 :]
        for text in (f"{sequence}{whole}{sequence}", f"key{sequence}{whole}{sequence}example", f" {split} "):
            for path, spell in SPELLINGS:
                assert [kind in each for each in kinds(spell(text), path)] == [True], ascii(spell(text))
                assert secret[-6:] not in redact(spell(text)), ascii(spell(text))


@pytest.mark.slow
@EVERY_SECRET
def test_a_credential_is_found_once_whichever_part_is_highlighted(kind, before, secret, after):
    whole = before + secret + after
    for start in range(len(whole)):
        text = f"key\x1b[1m{highlighted(whole, start, start + 3)}\x1b[0mdone"
        assert [kind in each for each in kinds(text)] == [True], ascii(text)
        assert not any(secret[at : at + 6] in redact(text) for at in range(len(secret) - 26, len(secret) - 5) if at > 0)


def test_what_grep_and_tput_write_is_seen_through():
    def output(*command, text=""):
        return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout

    key = "AKIA" + noise(16, string.ascii_uppercase)
    plain = scan("a.md", f"\n{key}".encode())
    for part in (key, key[:4], key[6:9], key[-2:]):
        assert scan("a.md", output("grep", "--color=always", "-nB1", part, text=f"\n{key}\n")) == plain
    for terminal in ("xterm", "vt100"):
        for capability in ("sgr0", "bold", "el", "sc", "rmacs"):
            assert scan("a.md", b"\n" + output("tput", "-T", terminal, capability) + key.encode()) == plain


def test_a_credential_is_found_inside_a_hyperlink_after_a_lone_escape_and_in_eight_bit_text():
    key = "npm_" + noise(36)
    assert kinds(f"\x1b]8;;https://a.test/?key={key}\x1b\\here\x1b]8;;\x1b\\") == ["an npm token"]
    assert kinds(f"log: \\u001b{key}") == kinds(f"\x9b32m{key}".encode("latin-1")) == ["an npm token"]


def test_redact_keeps_the_colours_around_a_secret():
    assert redact(f"é \x1b[32m{highlighted(TOKEN, 6, 9)}\x1b[0m é") == "é \x1b[32m[redacted]\x1b[0m é"
    assert redact("\x1b[1mAuthorization\x1b[0m: Basic YTpi é") == "\x1b[1mAuthorization\x1b[0m: Basic [redacted] é"


@pytest.mark.parametrize("text", [ORDINARY[0], ORDINARY[3], ORDINARY[4], f"task-{noise(48)}"], ids=range(4))
def test_ordinary_text_passes_in_colour(text):
    for start in range(5, len(text), 7):
        assert kinds(f"\x1b[32m{highlighted(text, start, start + 4)}\x1b[0m") == []


@pytest.mark.parametrize(
    "password",
    [
        *("An@x7Kq2mZp9", "x7Kq#2mZp9", "#x7Kq2mZp9", "@x7Kq2mZp9", "x7Kq2mZp9@", "a@b@c#x7Kq2", "An@x7#Kq2mZp9"),
        *("12#x7Kq2mZp9", "x7Kq?2mZp9", "x7Kq/2mZp9+w==", "x7Kq[2mZp9", "x7K}q2mZp9", "Admin@2031", "grüße7Kq2"),
    ],
)
@pytest.mark.parametrize("rest", ["db.test/app", "db:5432?notify=a@b.test", "[::1]/@a"])
def test_a_password_with_reserved_characters_is_found_and_hidden_whole(password, rest):
    url = f"postgres://app:{password}@{rest}"
    assert kinds(url) == kinds(json.dumps([url]), "a.json") == ["a password in a URL"]
    assert redact(url) == f"postgres://app:[redacted]@{rest}"


def test_a_password_is_found_after_a_user_who_is_an_address():
    assert kinds(f"smtp://ana@mail.test:{noise(12)}@smtp.test") == ["a password in a URL"]


@pytest.mark.parametrize(
    "url",
    [
        *("https://host:8080/path#a@b", "http://host:3000/@scope/pkg", "https://host:8080#ana@b.test"),
        *("http://host:3000/Pkg/v2@next", "http://localhost:$PORT/Api/v1/a@b", "http://host:port?ana@b.test"),
        *("jdbc:mysql://db:3306?user=ana@b.test", "http://[::1]:8080#a@b", "file://C:/Users/Ana2/icon@2x.png"),
        *("git+ssh://git@host.test:Org/Repo2.git@main", "github://org:repo/file@main", "https://ana@host:8443/a@b"),
        *("grpc://host:50051#main@next", "ssh://ana@host:22#V2@b", "http://host:8080\u00a0ana@b.test"),
    ],
)
def test_an_at_sign_after_the_host_is_no_password(url):
    assert kinds(url) == []
    assert redact(url) == url


@pytest.mark.parametrize(
    "text",
    [
        *("ghu_" + "a" * 36, "ghp_" + "Z" * 40, "AKIA" + "Q" * 16, "sk-ant-api03-" + "b" * 95, "AIza" + "1" * 35),
        "xoxb-" + "1234567890-1234567890123-" + "AbCdEfGhIjKlMnOpQrStUvWx",
        "xoxp-" + "123456789012-987654321098-" + "a1b2c3d4e5f6",
        *("ghp_" + string.digits + string.ascii_lowercase, "AKIA" + "1234567890ABCDEF", "glpat-" + "test" * 5),
        *("sk-or-v1-" + "deadbeef" * 8, "sk_live_" + "abc123def456ghi789jkl012", "github_pat_" + "11" + "A" * 80),
        *("aws_secret_access_key = " + string.ascii_lowercase + "12345678901234", pem(PRIVATE, "A" * 64)[:92]),
        *(
            f"postgres://user:{password}@localhost/app"
            for password in ("dev_password", "devpass", "shop-db-password", "supersecret", "password123", "p@ssword")
        ),
        *("redis://:" + "12345678@cache", "amqp://guest:guest@queue,ana@b.test", "https://u:${PW}@host#a@b"),
    ],
    ids=lambda text: text[:8],
)
def test_a_placeholder_passes(text):
    assert kinds(text) == []


@pytest.mark.slow
def test_no_random_token_is_taken_for_a_placeholder():
    rng, mixed = random.Random(12), string.ascii_letters + string.digits
    shapes = [
        ("AKIA{}", string.ascii_uppercase + "234567", 16),
        ("glpat-{}", mixed + "-_", 20),
        ("shpat_{}", "0123456789abcdef", 32),
        ("xoxb-" + "1234567890-1234567890123-{}", mixed, 24),
        ("ghp_{}" + "a" * 200, mixed, 36),
        ("postgres://app:k7{}@db", mixed + "@#!%&+=", 12),
    ]
    for shape, alphabet, length in shapes:
        for _ in range(5):
            tokens = [shape.format("".join(rng.choices(alphabet, k=length))) for _ in range(MAX_FINDINGS)]
            found = {finding.line for finding in scan("a.md", "\n".join(tokens).encode())}
            assert [token for line, token in enumerate(tokens, 1) if line not in found] == []


@pytest.mark.parametrize(
    ("text", "identifying"),
    [
        (f"\x1b[32m{TOKEN}\x1b[0mdone", TOKEN),
        (f"xglpat-{noise(21)}-glpat-{noise(20)}", f"glpat-{noise(20)}"),
        (highlighted(TOKEN + "more", 40, 44), TOKEN),
        (f"postgres://app:{noise(9)}@x7@db", f"://app:{noise(9)}"),
    ],
    ids=range(4),
)
def test_an_id_that_an_owner_may_have_allowed_stays_the_same(text, identifying):
    released = hashlib.sha256(f"a.md\0{identifying}".encode()).hexdigest()[:16]
    assert [finding.id for finding in scan("a.md", text.encode())] == [released]

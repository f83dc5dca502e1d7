"""What the manual says about the source is still so."""

import re
from pathlib import Path

from tests.references.generate import DOCS, PAGES

ROOT = DOCS.parent
PACKAGE = ROOT / "layers/core/agentkeep"
TOP_FOLDERS = ("benchmarks", "examples", "functions", "layers", "requirements", "tests")
SOURCES = [f"/{path.relative_to(ROOT)}" for top in TOP_FOLDERS for path in (ROOT / top).rglob("*")]


def mentions(pattern):
    found = [each for page in PAGES for each in re.findall(pattern, page.read_text())]
    assert found
    return found


def source(path):
    return ((ROOT if Path(path).parts[0] in TOP_FOLDERS else PACKAGE) / path).read_text()


def test_every_source_file_that_is_named_exists():
    named = mentions(r"`([\w./-]+\.(?:py|js))`")

    assert [path for path in named if not any(each.endswith(f"/{path}") for each in SOURCES)] == []


def test_every_source_folder_that_is_named_exists():
    packages = "|".join(path.parent.name for path in PACKAGE.glob("*/__init__.py"))
    in_package = mentions(rf"`((?:{packages})/[a-z_/]+/)`")
    at_the_top = mentions(rf"`((?:{'|'.join(TOP_FOLDERS)})/[a-z_/]*)`")

    assert [path for path in in_package if not (PACKAGE / path).is_dir()] == []
    assert [path for path in at_the_top if not (ROOT / path).exists()] == []


def test_the_architecture_names_every_folder_of_the_package():
    page = (DOCS / "architecture.md").read_text()

    assert [path.parent.name for path in PACKAGE.glob("*/__init__.py") if f"`{path.parent.name}/`" not in page] == []


def test_a_name_is_defined_in_the_file_that_it_is_said_to_be_in():
    named = mentions(r"`(\w+)`\s+in\s+`(\w+/[\w/]+\.py)`")

    defined = r"(?m)^(?:def |class )?{}\b"
    assert [(name, path) for name, path in named if not re.search(defined.format(name), source(path))] == []


def test_code_that_is_quoted_from_a_file_is_in_it():
    missing = [
        (path, line)
        for path, code in mentions(r"(?s)```python\n# (\S+\.py)\n(.*?)```")
        for line in code.splitlines()
        if line.partition("...")[0].strip() not in source(path)
    ]

    assert missing == []

import re
import subprocess
import sys

import pytest

from tests.references.generate import DOCS, PAGES, pages


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_references_are_current():
    stale = [name for name, text in pages().items() if (DOCS / name).read_text() != text]

    assert stale == [], "run: make docs"


def test_every_link_within_the_manual_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))

    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()

    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.slow
def test_getting_started_works_as_it_is_written(embedded, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / "getting-started.md").read_text(), re.DOTALL)
    environ = embedded.environ | {"AGENTKEEP_MOUNT_ROOT": str(tmp_path / "mounts")}
    (empty := tmp_path / "empty").mkdir()

    done = subprocess.run(["sh", "-ec", "".join(blocks)], cwd=empty, env=environ, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    for shown in ("Deploys are on Tuesdays.", "table.csv", "Be brief.", "green"):
        assert shown in done.stdout


@pytest.mark.slow
def test_the_python_examples_that_stand_alone_run(embedded, tmp_path):
    blocks = [block for page in PAGES for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]
    examples = [block for block in blocks if "agentkeep.connect(" in block]
    assert examples

    for number, example in enumerate(examples):
        environ = embedded.environ | {"AGENTKEEP_HOME": str(tmp_path / f"new-{number}")}
        done = subprocess.run(
            [sys.executable, "-c", example], cwd=tmp_path, env=environ, capture_output=True, text=True
        )
        assert done.returncode == 0, example + done.stderr

"""A real Chromium. Whatever a test does in it also fails on a console error, a broken policy or a token in a URL."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import Tab

PATIENCE_MS = 45_000
OFF_THE_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def find_chromium(playwright):
    chosen = os.environ.get("AGENTKEEP_TEST_CHROMIUM")
    usual = [*map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]), playwright.chromium.executable_path]
    return next((path for path in ([chosen] if chosen else usual) if path and Path(path).is_file()), None)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, beside which no async test could start its own."""
    with sync_playwright() as playwright:
        if not (path := find_chromium(playwright)):
            stop = pytest.fail if os.environ.get("AGENTKEEP_TEST_REQUIRE_BROWSER") == "1" else pytest.skip
            stop("The console's tests need Chromium: put it on PATH, or set AGENTKEEP_TEST_CHROMIUM to its path.")
        expect.set_options(timeout=PATIENCE_MS)
        with playwright.chromium.launch(executable_path=path, args=OFF_THE_NETWORK) as launched:
            yield launched


@pytest.fixture
def blank_tab(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-US") as context:
        context.set_default_timeout(PATIENCE_MS)
        opened = Tab(context.new_page())
        yield opened
    opened.check()


@pytest.fixture
def tab(api, blank_tab):
    """A tab that signs in to `service` as an admin, unless it is given another role's `Api`."""
    blank_tab.api = api
    yield blank_tab
    blank_tab.page.close()  # before the service stops, which the page would report

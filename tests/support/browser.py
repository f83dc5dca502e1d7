"""One browser tab on the console, found by role and label as a person with a screen reader would."""

import re

from playwright.sync_api import expect

_WATCH_POLICY = "addEventListener('securitypolicyviolation', (e) => console.error(`Violated ${e.violatedDirective}`))"
_LOOPBACK = re.compile(r"(blob:)?http://127\.0\.0\.1:")
_FAILED_REQUEST = re.compile(r"Failed to load resource: (?:the server responded with a status of (\d+)|(net::))")


class Tab:
    def __init__(self, page):
        self.page = page
        self.api = None
        self.tokens = set()
        self.urls = []
        self.complaints = []
        self._expected = set()
        page.add_init_script(_WATCH_POLICY)
        page.on("request", lambda request: self.urls.append(request.url.partition("#")[0]))
        page.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(error.stack))
        page.on("dialog", lambda dialog: (self.complaints.append(f"A script ran: {dialog.message}"), dialog.dismiss()))

    def open(self, place="", api=None, url=None):
        """Follow a sign-in link, and go to `place`, such as "agents/scout/memory"."""
        api = api or self.api
        self.tokens.add(api.token)
        self.page.goto("about:blank")
        self.page.goto(f"{url or api.url + '/'}#token={api.token}")
        expect(self.button("Sign out")).to_be_visible()
        if place:
            self.page.evaluate("(place) => location.hash = `#/${place}`", place)
        return self.page

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, title):
        return self.page.locator("section", has=self.page.get_by_role("heading", name=title, exact=True, level=2))

    def rows(self, table):
        return self.page.get_by_role("table", name=table, exact=True).locator("tbody tr")

    def confirm(self, verb):
        self.page.get_by_role("dialog").get_by_role("button", name=verb, exact=True).click()

    def expects(self, *failures):
        """Chromium logs every failed request. Name those that the test causes: by status, or "net::" for no answer."""
        self._expected |= set(map(str, failures))

    def check(self):
        def is_expected(text):
            failure = _FAILED_REQUEST.match(text)
            return failure and (failure[1] or failure[2]) in self._expected

        faults = [text for text in self.complaints if not is_expected(text)]
        faults += [f"A token is in {url}" for url in self.urls if any(token in url for token in self.tokens)]
        faults += [f"Left the machine: {url}" for url in self.urls if not _LOOPBACK.match(url)]
        assert not faults, "\n".join(faults)

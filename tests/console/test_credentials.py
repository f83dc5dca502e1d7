import pytest
from playwright.sync_api import expect

from tests.support.githost import token_in
from tests.support.memories import Memory
from tests.support.signing import EMAIL, NAME, KeyPair

pytestmark = pytest.mark.local_only

WORKING, MISTYPED = "pat-that-works", "pat-that-wroks"


@pytest.fixture
def memory(api, hub, tab):
    hub.add_user("acme", WORKING)
    hub.create(files={"README.md": "Notes.\n"})
    tab.tokens |= {WORKING, MISTYPED}
    made = Memory(api, "acme/notes")
    made.agent.put("/github-pat", {"pat": WORKING}).ok()
    return made


def fill(tab, fields):
    for label, text in fields.items():
        tab.page.get_by_label(label, exact=True).fill(text)


def used_by(memory, host):
    memory.get()
    return token_in(host.requests[-1])


@pytest.mark.parametrize("way", ["existing", pytest.param("new", marks=pytest.mark.slow)])
def test_connecting_with_a_mistyped_token_changes_nothing(tab, memory, host, way):
    memory.agent.patch("", {"repo": None}).ok()  # so that only the form names a repository
    page = tab.open("agents/scout")
    tab.expects(424)
    if way == "new":
        page.get_by_label("Create a new one").check()
    fill(tab, {"Owner": "acme", "Name": "scout"} if way == "new" else {"Repository": "acme/notes"})
    connect = tab.button("Create repository" if way == "new" else "Connect")

    page.get_by_label("Access token").fill(MISTYPED)
    connect.click()
    expect(page.get_by_role("alert")).to_contain_text("nothing changed")

    page.get_by_label("Access token").fill("")
    connect.click()
    expect(tab.button("Disconnect")).to_be_visible()
    assert token_in(host.requests[-1]) == WORKING


@pytest.mark.slow
def test_a_mistyped_token_replaces_one_only_when_that_is_asked_for(tab, memory, host):
    page = tab.open("credentials")
    tab.expects(424)
    tab.button("Add token").click()
    fill(tab, {"Access token for the git host": MISTYPED, "Agent": "scout"})

    tab.confirm("Save")
    expect(page.get_by_role("alert")).to_contain_text("nothing changed")
    assert used_by(memory, host) == WORKING

    page.get_by_label("Store it without trying it").check()
    tab.confirm("Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert used_by(memory, host) == MISTYPED


@pytest.mark.slow
def test_every_kind_is_added_listed_and_removed(tab, api, memory, hub):
    app, key, token = hub.add_app(), KeyPair(), {"Access token for the git host": WORKING}
    page = tab.open()
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_role("link", name="Credentials").click()
    rows = tab.rows("Credentials")
    additions = [
        ("Add token", token | {"Host": "bitbucket.org", "Login on the git host": "<b>ada"}),
        ("Add token", token | {"Host": "git.example.com"}),
        ("Add GitHub App", {"App ID": str(app.id), "Private key": app.body["private_key"]}),
        ("Add signing key", {"Private key": key.private, "Committer's name": NAME, "Committer's address": EMAIL}),
    ]

    for count, (button, fields) in enumerate(additions, 2):
        tab.button(button).click()
        fill(tab, fields)
        if fields.get("Host") == "git.example.com":
            page.get_by_label("Make it the platform's").check()
        tab.confirm("Save")
        expect(rows).to_have_count(count)

    expect(rows).to_contain_text([f"{NAME} <{EMAIL}>", str(app.id), "<b>ada", "The platform", "scout"])
    expect(tab.card("Public half of the signing key")).to_contain_text(key.public)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [secret for secret in (WORKING, "PRIVATE KEY") if secret in page.content()] == []
    for count in reversed(range(5)):
        rows.first.get_by_role("button", name="Remove").click()
        tab.confirm("Remove")
        expect(rows).to_have_count(count)
    assert api.get("/api/credentials").ok()["credentials"] == []

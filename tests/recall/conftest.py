import pytest


@pytest.fixture
def scout(client, repo):
    client.create_agent("scout", repo=repo.url)
    return client.agent("scout")


@pytest.fixture
def remember(scout):
    """Saves files to the memory; None deletes."""

    def remember(files):
        memory = scout.memory()
        encoded = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        return memory.save(encoded, base=memory.checkout()["commit"])

    return remember

"""Where the client keeps things, and which service it talks to."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentkeep.client.disk import write_atomically
from agentkeep.errors import BadConfig

_LOGIN = "login.json"


@dataclass(frozen=True)
class Login:
    url: str
    token: str = field(repr=False)


def home(environ: Mapping[str, str]) -> Path:
    """The folder for local state and client caches."""
    if given := environ.get("AGENTKEEP_HOME"):
        return Path(given).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("agentkeep")


def mounted_folders(folder: Path) -> list[str]:
    """Where memories have been mounted, according to the state files in the home `folder`."""
    found = []
    for path in folder.glob("mounts/*.json"):
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            found.append(json.loads(path.read_bytes())["folder"])
    return found


def find_login(folder: Path, url: str | None, token: str | None) -> Login | None:
    """The service to use, or None for the local one. A stored token goes only to the URL that it was stored with."""
    stored = None if url and token else _stored_login(folder)
    if not url:
        return Login(stored.url, token or stored.token) if stored else None
    if not token and stored and stored.url.rstrip("/") == url.rstrip("/"):
        token = stored.token
    if not token:
        raise BadConfig(
            "AGENTKEEP_URL is set, but there is no token for it. Set AGENTKEEP_TOKEN, or run: agentkeep login"
        )
    return Login(url, token)


def store_login(folder: Path, login: Login) -> Path:
    """Make `login` the default for commands that have no AGENTKEEP_URL."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    content = json.dumps({"format": 1, "url": login.url, "token": login.token})
    write_atomically(folder / _LOGIN, content.encode(), mode=0o600)
    return folder / _LOGIN


def forget_login(folder: Path) -> None:
    (folder / _LOGIN).unlink(missing_ok=True)


def _stored_login(folder: Path) -> Login | None:
    try:
        stored = json.loads((folder / _LOGIN).read_bytes())
        return Login(stored["url"], stored["token"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise BadConfig(f"{folder / _LOGIN} is damaged. Delete it, or run `agentkeep login` again.") from None

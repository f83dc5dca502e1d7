"""Secrets, as files that only their owner can read. They stay out of the database, whose free pages keep old values."""

from agentkeep.stores.checks import check_secret_name, encode_secret
from agentkeep.stores.local.disk import FileStore, disk_errors


class LocalSecrets:
    def __init__(self, folder: FileStore) -> None:
        self._folder = folder

    def get(self, name: str) -> str | None:
        if not (stream := self._folder.open(check_secret_name(name))):
            return None
        with stream, disk_errors(self._folder.root):
            return stream.read().decode(errors="surrogatepass")

    def put(self, name: str, value: str) -> None:
        self._folder.write(check_secret_name(name), [encode_secret(value)])

    def delete(self, name: str) -> None:
        self._folder.delete([check_secret_name(name)])

"""Folders on disk and SQLite databases, for tests of the workspace."""

import os
import random
import sqlite3
import stat
from contextlib import closing


def write(folder, files):
    """`files` maps a path to text or bytes, or to None to delete it."""
    for path, content in files.items():
        if content is None:
            (folder / path).unlink()
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def append(folder, path, text):
    with (folder / path).open("a") as file:
        file.write(text)
    return folder


def texts(folder):
    """The content of every file."""
    return {path: found[3].decode() for path, found in everything(folder).items() if found[0] == stat.S_IFREG}


def everything(folder, prefix=""):
    """For every path: its kind, mode, time, and content or target."""
    found = {}
    for child in folder.iterdir():
        status = child.lstat()
        kind = stat.S_IFMT(status.st_mode)
        content = child.read_bytes() if kind == stat.S_IFREG else os.readlink(child) if kind == stat.S_IFLNK else None
        found[prefix + child.name] = (kind, stat.S_IMODE(status.st_mode), status.st_mtime_ns, content)
        if kind == stat.S_IFDIR:
            found |= everything(child, f"{prefix}{child.name}/")
    return found


def make_database(path, rows=3, journal="delete", row_bytes=20, seed=None):
    chance = random.Random(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
        database.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, body BLOB)")
        database.executemany("INSERT INTO rows (body) VALUES (?)", ([chance.randbytes(row_bytes)] for _ in range(rows)))
        database.commit()
    return path


def sound_rows(path):
    """The number of rows, in a database that passes SQLite's own check."""
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("SELECT count(*) FROM rows").fetchone()[0]

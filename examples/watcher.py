"""An agent that reports what changed in a folder since it last looked.

It needs no model, no network and no agentkeep import: its memory is the folder in AGENTKEEP_MEMORY_DIR.

    agentkeep run examples/watcher.md --agent watcher -- python examples/watcher.py examples
"""

import hashlib
import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path


def look(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()[:12] for path in files}


def news(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [
        *(f"new: {name}" for name in now if name not in before),
        *(f"changed: {name}" for name in now if before.get(name, now[name]) != now[name]),
        *(f"gone: {name}" for name in before if name not in now),
    ]


def main(folder: Path, memory: Path) -> None:
    seen_file, log_file = memory / "seen.json", memory / "runs.jsonl"
    runs = [json.loads(row) for row in log_file.read_text().splitlines()] if log_file.exists() else []
    now = look(folder)

    if runs:
        last = runs[-1]
        print(
            f"This is run {len(runs) + 1}. I remember run {len(runs)}, at {last['at']}: it saw {last['files']} files."
        )
        print("\n".join(news(json.loads(seen_file.read_text()), now)) or f"Nothing in {folder} has changed since.")
    else:
        print(f"This is run 1, so I remember nothing. I see {len(now)} files in {folder}.")

    seen_file.write_text(json.dumps(now, indent=2) + "\n")
    with log_file.open("a") as log:
        print(json.dumps({"at": datetime.now(UTC).isoformat(timespec="seconds"), "files": len(now)}), file=log)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(os.environ["AGENTKEEP_MEMORY_DIR"]))

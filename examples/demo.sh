#!/bin/sh
# Runs the example agent with its memory on a branch of a local git repository. Run it twice.
# Everything stays in .demo/, or in the folder given as the first argument. Delete that folder to start again.
set -eu

cd "$(dirname "$0")/.."
mkdir -p "${1:-.demo}"
demo=$(cd "${1:-.demo}" && pwd)

unset AGENTKEEP_URL AGENTKEEP_TOKEN
export AGENTKEEP_HOME="$demo/home"
[ -d "$demo/memory.git" ] || git -c init.defaultBranch=main init --quiet --bare "$demo/memory.git"

agentkeep run examples/watcher.md --agent watcher --repo "$demo/memory.git" --mount-root "$demo/mounts" \
    -- python examples/watcher.py examples

printf '\n$ git -C %s log memory/default\n' "${1:-.demo}/memory.git"
git --no-pager --git-dir "$demo/memory.git" log --format='%h  %ad  %s' --date=iso memory/default

"""Git's objects, trees, history, packs, diffs and merges, as values in memory. Nothing here does I/O."""

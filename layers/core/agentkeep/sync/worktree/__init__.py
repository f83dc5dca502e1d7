"""A workspace seen as git's working tree: which files belong in git, and which have changed."""

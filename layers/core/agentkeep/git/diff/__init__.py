"""Patches and rename detection, as `git diff` does them."""

"""Talking to git hosts: smart HTTP, repositories on disk, and GitHub's API."""

"""Repo memory: small files under rules, on a git branch."""

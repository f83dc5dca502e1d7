"""Keeping a folder on disk and an agent's workspace in step. Start at `handle.Workspace`."""

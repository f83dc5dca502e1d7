"""Folders that stand for a memory, and the changes that are held when they cannot be saved."""

"""Connecting an agent's workspace to a branch, and disconnecting it."""

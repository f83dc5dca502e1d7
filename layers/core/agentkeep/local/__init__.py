"""The one-machine service."""

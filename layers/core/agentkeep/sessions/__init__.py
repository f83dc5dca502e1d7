"""Conversations: sessions that resume where they stopped, and chat threads, both on an append-only log."""

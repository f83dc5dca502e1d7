"""Recall: one ranked search over an agent's memories, conversations and workspace."""

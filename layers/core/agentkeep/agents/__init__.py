"""The registry of agents, and who may do what: tokens, credentials, receipts and operations."""

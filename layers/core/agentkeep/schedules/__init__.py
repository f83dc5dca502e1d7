"""Scheduled runs: one event and one record for each time that falls due, unless the agent is frozen."""

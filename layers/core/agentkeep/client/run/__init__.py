"""`agentkeep run`: a command, with its memory mounted before it and saved after it."""

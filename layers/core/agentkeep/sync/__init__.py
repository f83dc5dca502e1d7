"""Git sync: an agent's workspace to a branch and back, and how healthy that is."""

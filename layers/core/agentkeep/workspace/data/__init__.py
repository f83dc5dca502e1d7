"""Moving an agent's `data/` folder between instances, as a plain tar."""

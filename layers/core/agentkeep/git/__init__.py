"""Git without a git binary: the wire protocol, merging, and the durable mirror of a branch."""

"""An agent's home folder, kept as snapshots. Start at `service.Workspace` to read, and at `draft.Draft` to write."""

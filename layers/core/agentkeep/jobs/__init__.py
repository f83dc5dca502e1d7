"""Background work: what the queues, the tick and uploads start."""

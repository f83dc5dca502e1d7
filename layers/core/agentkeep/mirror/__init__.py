"""The service's durable copy of a branch. Saves commit to it first, and a job pushes it to the host."""

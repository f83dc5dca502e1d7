"""Whether an agent is in step with its branch, as a colour and its reasons."""

"""SQS, grouped by agent: sync, import, export, large fetches and clean-up."""

from agentkeep.jobs.batches import handle_messages
from agentkeep.lambdas import queue_handler

handler = queue_handler("worker", handle_messages)

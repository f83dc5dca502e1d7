"""SQS, grouped by repository: pushes."""

from agentkeep.jobs.batches import handle_messages
from agentkeep.lambdas import queue_handler

handler = queue_handler("pusher", handle_messages)

"""EventBridge, each minute: wakes what is due, and reports the service's metrics."""

from agentkeep.jobs.handlers import handle_tick
from agentkeep.lambdas import lambda_handler, publish

handler = lambda_handler(lambda backend, event: publish(handle_tick(backend, event)))

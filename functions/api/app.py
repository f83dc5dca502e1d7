"""API Gateway: routes, the MCP endpoint, the console and the GitHub webhook."""

from agentkeep.api.handler import handle
from agentkeep.lambdas import lambda_handler

handler = lambda_handler(handle)

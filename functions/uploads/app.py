"""S3: an archive was uploaded."""

from agentkeep.jobs.handlers import handle_upload
from agentkeep.lambdas import lambda_handler

handler = lambda_handler(handle_upload)

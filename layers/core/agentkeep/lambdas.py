"""What the Lambda functions share: the `aws` backend, JSON logs with a correlation id, and metrics."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from agentkeep.stores import aws
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import Clock
from agentkeep.stores.queue import QueueName
from agentkeep.stores.settings import Settings

T = TypeVar("T")
LambdaEvent = dict[str, Any]


def lambda_handler(handle: Callable[[Backend, LambdaEvent], T]) -> Callable[[LambdaEvent, Any], T]:
    """Make a Lambda handler of `handle`. The first event opens the backend, and a warm function keeps it."""
    logger = Logger(service="agentkeep")  # the package's own loggers are its children

    @cache
    def backend() -> Backend:
        return aws.open_backend(os.environ, Settings.from_environment(os.environ), Clock())

    def handler(event: LambdaEvent, context: Any) -> T:
        logger.set_correlation_id(_correlation_id(event, context))
        return handle(backend(), event)

    return handler


def queue_handler(
    queue: QueueName, handle: Callable[[Backend, LambdaEvent], LambdaEvent]
) -> Callable[[LambdaEvent, Any], LambdaEvent]:
    """A Lambda handler for one queue. `handle` answers with the messages that failed.

    Left alone, each of those would block its group for the queue's whole visibility timeout, on every delivery.
    """

    def handle_and_release(backend: Backend, event: LambdaEvent) -> LambdaEvent:
        assert isinstance(backend.queue, aws.SqsQueue)
        answer = handle(backend, event)
        receipts = {record["messageId"]: record["receiptHandle"] for record in event["Records"]}
        for failure in answer["batchItemFailures"]:
            backend.queue.release(queue, receipts[failure["itemIdentifier"]])
        return answer

    return lambda_handler(handle_and_release)


def publish(gauges: Mapping[str, float]) -> None:
    """Print metrics in CloudWatch's embedded metric format."""
    metrics = EphemeralMetrics(namespace="agentkeep", service=os.environ.get("POWERTOOLS_SERVICE_NAME", "agentkeep"))
    for name, value in gauges.items():
        metrics.add_metric(name, MetricUnit.Seconds if name.endswith("Seconds") else MetricUnit.Count, value)
    metrics.flush_metrics()


def _correlation_id(event: LambdaEvent, context: Any) -> str:
    """API Gateway's request id, which the caller sees as `X-Request-Id`; else that of the invocation."""
    return str(event.get("requestContext", {}).get("requestId") or context.aws_request_id)

"""The optional guardrail and summary model, on Amazon Bedrock."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from agentkeep.errors import BadConfig, Unavailable
from agentkeep.stores.aws.clients import Clients, outages
from agentkeep.stores.backend import Guardrail, Model
from agentkeep.stores.settings import Settings

PIECE_CHARACTERS = 24_000
"""The lowest regional quota is 25 text units, of 1,000 characters each, in one request."""
OVERLAP_CHARACTERS = 1_000
"""Pieces overlap, so that a phrase that lies across a cut is still seen whole."""
_PARALLEL_PIECES = 4

# Where an assessment lists its findings, and the member that names one. A finding's `match` is the text itself.
_FINDINGS = (
    ("topicPolicy", "topics", "name", "topic"),
    ("contentPolicy", "filters", "type", "content"),
    ("wordPolicy", "customWords", None, "custom word"),
    ("wordPolicy", "managedWordLists", "type", "word list"),
    ("sensitiveInformationPolicy", "piiEntities", "type", "personal data"),
    ("sensitiveInformationPolicy", "regexes", "name", "pattern"),
)


def adapters(clients: Clients, settings: Settings) -> tuple[Guardrail | None, Model | None]:
    return (
        BedrockGuardrail(clients, settings.guardrail_id, settings.guardrail_version) if settings.guardrail_id else None,
        BedrockModel(clients, settings.summary_model) if settings.summary_model else None,
    )


class BedrockGuardrail:
    def __init__(self, clients: Clients, identifier: str, version: str) -> None:
        self._clients = clients
        self._identifier = identifier
        self._version = version

    def objections(self, text: str) -> list[str]:
        with ThreadPoolExecutor(_PARALLEL_PIECES) as pool:
            return sorted({name for names in pool.map(self._judge, _pieces(text)) for name in names})

    def _judge(self, piece: str) -> list[str]:
        with _bedrock_outages():
            answer = self._clients.guardrails.apply_guardrail(
                guardrailIdentifier=self._identifier,
                guardrailVersion=self._version,
                source="INPUT",  # a memory is a later run's input, and prompt attacks are only sought in input
                content=[{"text": {"text": piece}}],
            )
        action = answer.get("action")
        if action == "GUARDRAIL_INTERVENED":
            return [name for each in answer.get("assessments", ()) for name in _policies(each)] or ["guardrail"]
        if action != "NONE":
            raise Unavailable("The Bedrock guardrail answered without a verdict. Try again.")
        return []


class BedrockModel:
    def __init__(self, clients: Clients, model_id: str) -> None:
        self._clients = clients
        self._model_id = model_id

    def complete(self, system: str, prompt: str, max_tokens: int) -> str:
        with _bedrock_outages():
            answer = self._clients.models.converse(
                modelId=self._model_id,
                system=[{"text": system}] if system else [],
                messages=[{"role": "user", "content": [{"text": prompt}]}],
                inferenceConfig={"maxTokens": max_tokens},
            )
        blocks = answer.get("output", {}).get("message", {}).get("content", ())
        text = "".join(block.get("text", "") for block in blocks).strip()
        if not text or answer.get("stopReason") in ("guardrail_intervened", "content_filtered"):
            raise Unavailable(f"The model {self._model_id} gave no answer ({answer.get('stopReason')}). Try again.")
        return text


@contextmanager
def _bedrock_outages() -> Iterator[None]:
    """As `outages`, but missing AWS credentials are the service's outage too, and no mistake of the caller's."""
    try:
        with outages("Bedrock"):
            yield
    except BadConfig as error:
        raise Unavailable(error.detail) from error


def _pieces(text: str) -> Iterator[str]:
    for start in range(0, max(len(text) - OVERLAP_CHARACTERS, 1), PIECE_CHARACTERS - OVERLAP_CHARACTERS):
        if (piece := text[start : start + PIECE_CHARACTERS]).strip():
            yield piece


def _policies(assessment: Mapping[str, Any]) -> Iterator[str]:
    for policy, findings, member, label in _FINDINGS:
        for finding in assessment.get(policy, {}).get(findings, ()):
            if finding.get("action") != "NONE":
                yield f"{label} {finding[member]}" if member in finding else label

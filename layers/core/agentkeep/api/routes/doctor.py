"""Checking a deployment and its credentials."""

from agentkeep.api import diagnosis
from agentkeep.api.diagnosis import Finding
from agentkeep.api.routing import ADMIN, AGENT, AGENT_PATH, Call, Router
from agentkeep.stores.records import Value

router = Router()


class AgentDiagnosis(Value):
    checks: list[Finding]


class ServiceDiagnosis(AgentDiagnosis):
    probe_url: str


@router.route("GET", "/api/doctor", ADMIN)
def diagnose_service(call: Call) -> ServiceDiagnosis:
    """Try each store, and see that background work is being done.

    A failed check is part of the answer, not an error. Fetch `probe_url` to see that presigned URLs can be reached.
    """
    probe = call.backend.objects.presign_get(diagnosis.PROBE_KEY, seconds=300)
    return ServiceDiagnosis(checks=diagnosis.of_service(call.backend), probe_url=probe.url)


@router.route("GET", f"{AGENT_PATH}/doctor", AGENT)
def diagnose_agent(call: Call) -> AgentDiagnosis:
    """Contact each of the agent's repositories with the credential that it would use. Nothing is pushed."""
    return AgentDiagnosis(checks=diagnosis.of_agent(call.backend, call.agent))

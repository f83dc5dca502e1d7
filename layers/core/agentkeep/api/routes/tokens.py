"""Making, listing and revoking tokens."""

from typing import Annotated

from pydantic import Field

from agentkeep.agents import tokens
from agentkeep.agents.tokens import IssuedToken, Role, Token
from agentkeep.api.dispatch import visible_agent
from agentkeep.api.paging import Cursor, Limit
from agentkeep.api.routing import OWNER, Call, Router
from agentkeep.api.views import Moment, View
from agentkeep.stores.records import Input, Value

router = Router("/api/tokens")

MAX_LIFETIME_SECONDS = 10 * 366 * 86_400


class NewToken(Input):
    role: Role
    name: str
    agent: str | None = None
    expires_in: Annotated[float, Field(gt=0, le=MAX_LIFETIME_SECONDS, description="Seconds")] | None = None


class TokenView(View):
    id: str
    role: Role
    name: str
    agent: str | None
    created_at: Moment
    expires_at: Moment | None


class CreatedToken(TokenView):
    token: str


class TokenList(Value):
    tokens: list[TokenView]
    next: str | None


def _described(call: Call, token: Token) -> TokenView:
    return TokenView.of(token, agent=token.agent_name)


def _with_secret(call: Call, issued: IssuedToken) -> CreatedToken:
    return CreatedToken.of(issued.token, agent=issued.token.agent_name, token=issued.reveal(call.caller))


@router.route("POST", "", OWNER, status=201, finish=_with_secret)
def create_token(call: Call, body: NewToken) -> IssuedToken:
    """Make a token. Only this answer shows it.

    A `user` token's name is the owner that it acts as. Only an admin makes `user` and `admin` tokens.
    """
    agent = visible_agent(call.backend, call.caller, body.agent) if body.agent is not None else None
    return tokens.issue(
        call.backend, call.receipt, call.caller, role=body.role, name=body.name, agent=agent, expires_in=body.expires_in
    )


@router.route("GET", "", OWNER)
def list_tokens(call: Call, cursor: Cursor = None, limit: Limit = 1000) -> TokenList:
    """List the tokens that the caller may revoke."""
    found, following = tokens.page(call.backend, call.caller, after=cursor, limit=limit)
    return TokenList(tokens=[_described(call, token) for token in found], next=following)


@router.route("DELETE", "/{token_id}", OWNER, finish=_described)
def revoke_token(call: Call, token_id: str) -> Token:
    """Revoke a token, at once."""
    return tokens.revoke(call.backend, call.receipt, call.caller, token_id)

"""Connecting a Codex or a Copilot subscription."""

from collections.abc import Iterator
from contextlib import contextmanager

from beacon_gate.agents.faults import ProviderFault
from beacon_gate.agents.providers.codex import read_account
from beacon_gate.agents.providers.github import GitHubApp, authorization_url, exchange_code
from beacon_gate.fleet import subscriptions
from beacon_gate.fleet.api import V1, operation
from beacon_gate.fleet.subscriptions import STATE_LIFE, NewConnection
from beacon_gate.identity.api_keys import DASHBOARD
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.encoding import b64url
from beacon_gate.protocol.fields import Fields
from beacon_gate.protocol.refusals import Code, Refusal, invalid_field
from beacon_gate.server.exchange import Request, Response
from beacon_gate.server.keyed import Caller
from beacon_gate.server.node import Node
from beacon_gate.server.routing import unsigned

_SUBSCRIPTIONS = f"{V1}/subscriptions"
_CALLBACK = f"{_SUBSCRIPTIONS}/github/callback"


class GitHubAnswer(Fields):
    """There is no `code` if the user declined."""

    state: str | int
    code: str | int | None = None


@operation("POST", f"{_SUBSCRIPTIONS}/codex/start", Code.PROVIDER_FAILED, status=201, is_tool=True)
async def connect_codex(caller: Caller, asked: NewConnection) -> fleet_api.Connected:
    """Connect the subscription that Codex is signed in to on the Gate's machine."""
    if not caller.node.settings.gives_models_to(caller.key.workspace):
        raise Refusal(Code.FORBIDDEN, subscriptions.NOT_LISTED)
    with _as_refusals():
        account = await read_account(caller.node.settings.codex_bin)
    return {"connection": await caller.write(subscriptions.connect, "codex", account.name, asked.model, None)}


@operation("POST", f"{_SUBSCRIPTIONS}/github/start", Code.CONFLICT)
async def authorize_copilot(caller: Caller, asked: NewConnection) -> fleet_api.Authorization:
    """Get the URL at which a person lets this workspace use their Copilot subscription."""
    node, app = caller.node, _github_app(caller.node)
    state = await caller.write(subscriptions.begin_authorizing, caller.key.key_id, asked.model)
    return {
        "authorizationUrl": authorization_url(app, state, _verifier(node, state)),
        "expiresAt": node.gate.clock().ms + 1000 * STATE_LIFE,
    }


@unsigned("GET", _CALLBACK, Code.CONFLICT, Code.PROVIDER_FAILED)
async def connect_copilot(
    node: Node, request: Request, answer: GitHubAnswer
) -> fleet_api.Connected | Response:
    """Where GitHub sends the person back. The state stands in for the key that asked."""
    app, state = _github_app(node), str(answer.state)
    key, model = await node.gate.store.write(
        lambda tx: subscriptions.spend_state(tx, state, node.gate.clock())
    )
    if answer.code is None:
        raise invalid_field("code", "GitHub sent none, so access was not granted. Start connecting again")
    with _as_refusals():
        grant = await exchange_code(app, str(answer.code), _verifier(node, state))
    caller = Caller(node, key, request, {})
    connection = await caller.write(subscriptions.connect, "copilot", grant.login, model, grant.token)
    if key.key_id == DASHBOARD:
        return Response(303, b"", headers=((b"location", b"/dashboard/providers"),))
    return {"connection": connection}


def _github_app(node: Node) -> GitHubApp:
    settings = node.settings
    if not (settings.github_client_id and settings.github_client_secret):
        cure = "The operator sets BEACON_GATE_GITHUB_CLIENT_ID and BEACON_GATE_GITHUB_CLIENT_SECRET."
        raise Refusal(Code.CONFLICT, f"This Gate has no GitHub app. {cure}")
    return GitHubApp(
        settings.github_client_id,
        settings.github_client_secret.get_secret_value(),
        settings.github_url,
        settings.github_api_url,
        node.gate.origin + _CALLBACK,
    )


def _verifier(node: Node, state: str) -> str:
    """PKCE's secret is derived, so that any node can finish what another began, and none stores it."""
    return b64url(node.gate.secrets.keyed_hash("github pkce", state))


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except ProviderFault as fault:
        raise Refusal(Code.PROVIDER_FAILED, str(fault)) from None

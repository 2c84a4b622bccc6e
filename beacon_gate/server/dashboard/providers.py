"""The models that the harness can use, and how well it has done with those that were measured."""

import json
import os
from importlib.resources import files

from beacon_gate.agents.providers.choice import Choices
from beacon_gate.errors import BeaconGateError
from beacon_gate.fleet.models import configured_models
from beacon_gate.fleet.subscriptions import NewConnection, disconnect, list_subscriptions
from beacon_gate.fleet.workspace import PAGE_ROWS, Page
from beacon_gate.server.dashboard.routing import HOME, go_to, show, view
from beacon_gate.server.exchange import Response
from beacon_gate.server.fleet import subscriptions
from beacon_gate.server.keyed import Caller

_PROVIDERS = f"{HOME}/providers"


def own_models(caller: Caller) -> Choices | None:
    if not caller.node.settings.gives_models_to(caller.key.workspace):
        return None
    try:
        return configured_models(caller.node.settings, "unknown", os.environ)
    except BeaconGateError:
        return None


@view("GET", _PROVIDERS)
async def list_providers(caller: Caller) -> Response:
    settings = caller.node.settings
    models = own_models(caller)
    listed = await caller.read(list_subscriptions, Page(limit=PAGE_ROWS))
    has_app = bool(settings.github_client_id and settings.github_client_secret)
    is_listed = settings.gives_models_to(caller.key.workspace)
    return await show(
        caller,
        "providers",
        models=models,
        is_listed=is_listed,
        connections=listed["connections"],
        has_app=has_app,
    )


@view("POST", f"{_PROVIDERS}/codex")
async def connect_codex(caller: Caller, asked: NewConnection) -> Response:
    await subscriptions.connect_codex(caller, asked)
    return go_to(_PROVIDERS)


@view("POST", f"{_PROVIDERS}/copilot")
async def authorize_copilot(caller: Caller, asked: NewConnection) -> Response:
    """A link and not a redirect, since the site's policy lets no form lead elsewhere."""
    authorization = await subscriptions.authorize_copilot(caller, asked)
    return await show(caller, "copilot", url=authorization["authorizationUrl"])


@view("POST", f"{_PROVIDERS}/{{connectionId}}/disconnect")
async def forget_connection(caller: Caller, connection_id: str) -> Response:
    await caller.write(disconnect, connection_id)
    return go_to(_PROVIDERS)


@view("GET", f"{HOME}/benchmark")
async def benchmark(caller: Caller) -> Response:
    result = json.loads((files("beacon_gate.harness") / "benchmark.json").read_bytes())
    return await show(caller, "benchmark", runs=result["runs"])

"""What a Gate says about itself: its keys and profile, and its health."""

from typing import Literal

from typing_extensions import TypedDict

from beacon_gate.ledger.keyring import public_keys
from beacon_gate.protocol import limits, signature
from beacon_gate.protocol.fields import Fields, NoFields
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.server.exchange import Request
from beacon_gate.server.node import Node
from beacon_gate.server.routing import Access, unsigned


class Discovery(TypedDict):
    """Saved to a file, this is the trust root for offline verification."""

    origin: str
    server_time: int
    keys: list[dict[str, str]]
    profile: JsonObject
    limits: dict[str, int]


class HealthQuery(Fields):
    readiness: Literal[0, 1] = 0


class Health(TypedDict):
    status: Literal["ok"]


@unsigned("GET", "/.well-known/beacon-gate")
async def discover(node: Node, request: Request, _: NoFields) -> Discovery:
    """Read the Gate's origin, time, keys, signature profile and limits."""
    keys = await node.gate.store.read(public_keys)
    return {
        "origin": node.gate.origin,
        "server_time": node.gate.clock().seconds,
        "keys": [{**key.jwk, "kid": key.thumbprint} for key in keys],
        "profile": {
            "label": signature.LABEL,
            "alg": signature.ALGORITHM,
            "components": {"GET": signature.GET_COMPONENTS, "POST": signature.POST_COMPONENTS},
            "parameters": list(signature.PARAMETER_TYPES),
            "nonce_bytes": limits.NONCE_BYTES,
            "content_digest": "sha-256",
        },
        "limits": {
            "body_bytes": limits.BODY_BYTES,
            "header_bytes": limits.HEADER_BYTES,
            "json_depth": limits.JSON_DEPTH,
            "arrival_seconds": limits.ARRIVAL_TIME,
            "challenge_seconds": limits.CHALLENGE_LIFE,
            "session_seconds": limits.SESSION_LIFE,
            "signature_seconds": limits.SIGNATURE_LIFE,
            "clock_allowance_seconds": limits.CLOCK_ALLOWANCE,
            "idempotency_seconds": limits.IDEMPOTENCY_LIFE,
            "permit_seconds": limits.PERMIT_LIFE,
            "events_per_run": limits.EVENTS_PER_RUN,
            "events_per_page": limits.EVENTS_PER_PAGE,
            "actor_requests_per_minute": node.settings.actor_rate,
            "anonymous_requests_per_minute": node.settings.anonymous_rate,
        },
    }


@unsigned("GET", "/api/health", access=Access.PROBE)
async def check_health(node: Node, _: Request, query: HealthQuery) -> Health:
    """See that the Gate is serving or, with readiness=1, that its store and its worker are too."""
    if query.readiness:
        await node.readiness.check()
    return {"status": "ok"}


ROUTES = (discover, check_health)

"""The path of every signed request. One wrapper takes each step, so that no route can forget one."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import to_json

from beacon_gate.identity.idempotency import Attempt, Reply, earlier_reply, remember_reply
from beacon_gate.identity.sessions import (
    Session,
    find_session,
    lock_session,
    session_invalid,
    session_revoked,
    spend_nonce,
)
from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import BODY_BYTES, MESSAGE_PARTS
from beacon_gate.protocol.refusals import Refusal
from beacon_gate.protocol.signature import Message, Signature, check_time, read_signature, verify_signature
from beacon_gate.server.exchange import JSON, Request, Response, drop_frames, problem_response
from beacon_gate.server.fields import read_fields
from beacon_gate.server.node import Node
from beacon_gate.server.routing import Access, Call, Route, SignedHandler
from beacon_gate.store.interface import Tx

_REPLAYED = ((b"idempotent-replayed", b"true"),)


class Principal(NamedTuple):
    """Proof that the session's key signed this request."""

    session: Session
    signature: Signature


class AtLength(NamedTuple):
    """What a handler returns when it finds nothing to write, and its answer takes long to read."""

    handler: SignedHandler


class Unfinished(NamedTuple):
    """What a handler returns when its answer waits for something that may begin only after the commit."""

    finish: Callable[[Node], Awaitable[object]]


class _Intent(NamedTuple):
    route: Route
    params: dict[str, str]
    fields: Any
    attempt: Attempt | None


async def serve_signed(node: Node, route: Route, request: Request) -> Response:
    """A refusal is raised while the nonce is unspent, and is a Response from then on."""
    store = node.gate.store
    store.check_capacity()
    principal = await _authenticate(node, route, request.message)
    is_large = len(request.message.body) > BODY_BYTES
    intent = (
        await asyncio.to_thread(_read_intent, route, request) if is_large else _read_intent(route, request)
    )
    erases = route.access is Access.SIGNED_ERASURE
    outcome = await store.write(partial(_transact, node, principal, intent), long=erases)
    if isinstance(outcome, _Intent):
        outcome = await store.read(partial(_read_at_length, node, principal, outcome), long=True)
    if isinstance(outcome, Unfinished):
        outcome = Reply(route.status, to_json(await outcome.finish(node)))
    if isinstance(outcome, Refusal):
        drop_frames(outcome)
        return problem_response(outcome, node.gate.origin)
    if erases:
        node.sessions.forget(principal.session.actor.id.__eq__)
        node.actor_rate.forget(principal.session.actor.id.__eq__)
        await node.housekeeper.purge(only_if_small=True)
    body = route.finish(node.gate, outcome.body) if route.finish else outcome.body
    return Response(outcome.status, body, JSON, _REPLAYED if outcome.replayed else ())


async def _authenticate(node: Node, route: Route, message: Message) -> Principal:
    now = node.gate.clock()
    signature = read_signature(message)
    check_time(signature, now)
    scheme, _, token = message.headers[b"authorization"].partition(b" ")
    if scheme.lower() != b"bearer":
        raise session_invalid()
    token_hash = sha256(token.lstrip(b" "))
    recalled = node.sessions.recall(token_hash, now)
    session = recalled or await node.sessions.load(token_hash, now)
    try:
        verify_signature(message, signature, session.actor.key, session.actor.thumbprint)
        if session.actor.revoked_at is not None and not route.serves_revoked:
            raise session_revoked()
        node.actor_rate.check(session.actor.id, now)
    except Refusal:
        if recalled:  # If the session has ended meanwhile, that refusal comes first.
            await node.sessions.load(token_hash, now)
        raise
    return Principal(session, signature)


def _read_intent(route: Route, request: Request) -> _Intent | Refusal:
    """Done before any lock is held, though a refusal has to wait until the nonce is spent."""
    try:
        fields = read_fields(request, route.fields, most_parts=MESSAGE_PARTS)
        attempt = Attempt.of(request.message) if route.method == "POST" else None
    except Refusal as refusal:
        return refusal
    return _Intent(route, request.path_params, fields, attempt)


def _transact(
    node: Node, principal: Principal, intent: _Intent | Refusal, tx: Tx
) -> Reply | Refusal | _Intent | Unfinished:
    """Returns the intent itself if it is still to be read, outside this transaction."""
    now = _admit(tx, node, principal)
    if isinstance(intent, Refusal) or intent.route.access is Access.SIGNED_LONG_READ:
        return intent
    actor, attempt = principal.session.actor, intent.attempt
    call = Call(tx, actor, intent.params, now, node.gate, node.tools.host)
    try:
        if intent.route.check_shape:
            intent.route.check_shape(call, intent.fields)
        if attempt and (earlier := earlier_reply(tx, actor, attempt, now)):
            return earlier
        with tx.savepoint():
            outcome = _perform(call, intent)
            if attempt and isinstance(outcome, Reply) and intent.route.access is not Access.SIGNED_ERASURE:
                remember_reply(tx, actor, attempt, outcome, now)
            return outcome
    except Refusal as refusal:
        return refusal


def _admit(tx: Tx, node: Node, principal: Principal) -> Instant:
    """Check again, under the actor's lock, what may have changed while the request waited."""
    session, signature = principal
    lock_session(tx, session)
    now = node.gate.clock()
    check_time(signature, now)
    if now.seconds >= session.expires_at:
        raise session_invalid()
    node.actor_rate.check(session.actor.id, now)
    spend_nonce(tx, session, signature)
    node.actor_rate.charge(session.actor.id, now)  # Only now, so that a replay costs the actor nothing.
    return now


def _read_at_length(node: Node, principal: Principal, intent: _Intent, tx: Tx) -> Reply | Refusal:
    now = node.gate.clock()
    try:
        session = find_session(tx, principal.session.token_hash, now)
        result = intent.route.handler(
            Call(tx, session.actor, intent.params, now, node.gate, node.tools.host), intent.fields
        )
        return _reply(intent, result)
    except Refusal as refusal:
        return refusal


def _perform(call: Call, intent: _Intent) -> Reply | Refusal | _Intent | Unfinished:
    if isinstance(result := intent.route.handler(call, intent.fields), AtLength):
        return intent._replace(route=replace(intent.route, handler=result.handler))
    return result if isinstance(result, Unfinished) else _reply(intent, result)


def _reply(intent: _Intent, result: object) -> Reply | Refusal:
    return result if isinstance(result, Refusal) else Reply(intent.route.status, to_json(result))

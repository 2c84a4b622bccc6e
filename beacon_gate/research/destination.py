"""Where a researcher's command is carried out: in the store at hand or, with an API key, at a remote Gate."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

from beacon_gate.errors import BeaconGateError, Unconfirmed
from beacon_gate.ledger.journal import Journal
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.operation import JSON, Context, Effect, Operation
from beacon_gate.ops.erasure import purge_if_due
from beacon_gate.ops.gate import DEFAULT_ORIGIN, last_origin, open_store, secrets_key, system_clock
from beacon_gate.ops.witnessing import rounds
from beacon_gate.ops.witnessing.policy import adopt_policy, read_policy
from beacon_gate.protocol.fields import validated
from beacon_gate.protocol.origin import is_loopback, parse_origin
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.settings import Settings

_PATIENCE = 900
_POLL = 0.5


class _Destination(ABC):
    def ask(self, operation: Operation, study_id: str = "", /, **fields: Any) -> Any:
        """The reply, parsed if it is JSON. A field that is None is left out."""
        given = {name: value for name, value in fields.items() if value is not None}
        reply = self.send(operation, study_id, given)
        return json.loads(reply) if operation.media_type == JSON else reply

    def let_witnesses_answer(self) -> None:
        time.sleep(_POLL)

    @abstractmethod
    def send(self, operation: Operation, study_id: str, given: JsonObject) -> bytes: ...


@dataclass(frozen=True)
class Local(_Destination):
    """`warn` is told if tokens are made for a store that no server has used."""

    settings: Settings
    workspace: str | None = None
    warn: Callable[[str], None] | None = None

    def send(self, operation: Operation, study_id: str, given: JsonObject) -> bytes:
        request, settings = validated(operation.fields, given), self.settings
        policy = read_policy(settings) if operation.effect is Effect.WRITE else None
        with closing(open_store(settings, create=operation.effect is Effect.WRITE)) as store:
            if policy:
                store.write_blocking(lambda tx: adopt_policy(tx, policy))
            served_at = store.read_blocking(last_origin)
            origin = settings.public_url or served_at or DEFAULT_ORIGIN
            secrets, journal = partial(secrets_key, settings, store), Journal(settings.data_dir)
            now, workspace = system_clock(), self.workspace
            reply = operation.perform_blocking(
                store,
                lambda tx: Context(tx, store, journal, secrets, now, workspace, origin, study_id),
                request,
            )
            if operation.erases:
                purge_if_due(store, only_if_small=True)
        has_tokens = operation.effect is Effect.WRITE and b'"invitation_token":' in reply
        if self.warn and has_tokens and not served_at:
            self.warn("No server has used this store yet. If yours is running, give this its settings.")
        return reply

    def let_witnesses_answer(self) -> None:
        """There may be no server to ask them."""
        with closing(open_store(self.settings)) as store:
            rounds.run_round_blocking(store, Keyring(secrets_key(self.settings, store)), system_clock)
            if store.read_blocking(rounds.is_round_wanted):
                super().let_witnesses_answer()


class Remote(_Destination):
    def __init__(self, url: str, api_key: str) -> None:
        try:
            self.origin = parse_origin(url)
        except ValueError as error:
            raise BeaconGateError(f"The Gate's URL is unusable: {error}.") from None
        if not (api_key.startswith("bgk_") and api_key.isascii() and api_key.isprintable()):
            raise BeaconGateError(
                "BEACON_GATE_API_KEY must be the bgk_... that `beacon-gate api-key create` printed."
            )
        self._headers = {"authorization": f"Bearer {api_key}", "content-type": JSON}

    def send(self, operation: Operation, study_id: str, given: JsonObject) -> bytes:
        """Sent once: to repeat a write whose reply was lost could invite people twice."""
        import httpx2

        is_post = operation.method == "POST"
        try:
            reply = httpx2.request(
                operation.method,
                self.origin + operation.path.format(study_id=quote(study_id, safe="")),
                params=None if is_post else given,
                content=json.dumps(given, ensure_ascii=False).encode() if is_post else None,
                headers=self._headers,
                timeout=httpx2.Timeout(_PATIENCE, connect=10),
                trust_env=not is_loopback(urlsplit(self.origin).hostname or ""),
            )
        except httpx2.RequestError as error:
            was_sent = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            failure = Unconfirmed if was_sent else BeaconGateError
            raise failure(f"No answer from {self.origin}: {error or type(error).__name__}") from None
        failure = Unconfirmed if reply.is_server_error else BeaconGateError
        media_type = reply.headers.get("content-type")
        if reply.is_success and media_type == operation.media_type:
            return reply.content
        if media_type == "application/problem+json":
            problem = reply.json()
            if reply.status_code in (401, 429, 503):
                raise failure(f"{problem.get('title')}, at {self.origin}.")
            raise failure(str(problem.get("detail")))
        raise failure(f"{self.origin} answered {reply.status_code}, but not as a Gate does. Check the URL.")


Destination = Local | Remote

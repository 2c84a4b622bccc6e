"""A path of the dashboard: the log-in, the check on cross-site requests, forms, and refusals as pages."""

import base64
import hmac
import re
from typing import Any
from urllib.parse import parse_qsl

from beacon_gate.identity.api_keys import ApiKey, dashboard_key, workspace_ids
from beacon_gate.operation import Operation
from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.fields import NoFields, validated
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import Message
from beacon_gate.reporting.wording import counted
from beacon_gate.server.endpoint import Endpoint
from beacon_gate.server.exchange import Request, Response
from beacon_gate.server.rate_limits import client_address
from beacon_gate.server.routing import Route
from beacon_gate.server.web.pages import page

_MOST_FIELDS = 50
_CHALLENGE = (b"www-authenticate", b'Basic realm="Beacon Gate", charset="UTF-8"')
_CLOSED = (
    "The dashboard is closed. To open it, set BEACON_GATE_DASHBOARD_USER and BEACON_GATE_DASHBOARD_PASSWORD, "
    "and start the server again. That holds on this machine too: a proxy makes every visitor look local."
)
_CAUSES_TO_WAIT = {
    Code.RATE_LIMITED: "There have been too many failed log-ins or requests from your address.",
    Code.UNAVAILABLE: "The Gate is busy, or cannot reach its database.",
}
_NO_SUCH = re.compile(r"This workspace has no such [a-z ]+\.$")
_HEADINGS = {401: "Log in", 403: "Not allowed", 404: "Not found", 429: "Too many tries"}


class DashboardEndpoint(Endpoint):
    async def _admit(self, route: Route, request: Request) -> ApiKey:
        self._log_in(request)
        if route.method != "GET" and not self._is_from_own_page(request.message):
            raise Refusal(Code.FORBIDDEN, "A change must come from the dashboard's own pages.")
        workspace = self._node.settings.dashboard_workspace
        if workspace not in await self._node.gate.store.read(workspace_ids):
            detail = (
                "BEACON_GATE_DASHBOARD_WORKSPACE names no workspace. `beacon-gate workspace list` has them."
            )
            raise Refusal(Code.NOT_FOUND, detail)
        return dashboard_key(workspace)

    def _keyed_fields(self, operation: Operation, request: Request) -> Any:
        """A link may have gained parameters on its way, as from a mail program."""
        is_link, model = operation.method == "GET", operation.fields
        given = _form(request.query if is_link else request.message.body)
        if is_link or model is NoFields:
            given = {name: text for name, text in given.items() if name in model.model_fields}
        return validated(model, given, operation.api.dialect.wording)

    def _refusal_response(self, refusal: Refusal) -> Response:
        problem = super()._refusal_response(refusal)
        heading = _HEADINGS.get(problem.status, "That was not done")
        shown = page(
            self._node, "dashboard/refusal.html", heading=heading, refusal=refusal, said=_said(refusal)
        )
        headers = (_CHALLENGE,) if problem.status == 401 else problem.headers
        return shown._replace(status=problem.status, headers=shown.headers + headers, code=problem.code)

    def _log_in(self, request: Request) -> None:
        """Past the limit even the right password is refused, or its answer would end the guessing."""
        node, settings = self._node, self._node.settings
        if not (settings.dashboard_user and settings.dashboard_password):
            raise Refusal(Code.FORBIDDEN, _CLOSED)
        scheme, _, given = request.message.headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"basic":
            raise Refusal(
                Code.API_KEY_INVALID, "Reload this page, and give the dashboard's user and password."
            )
        address, now = client_address(request.scope), node.gate.clock()
        node.login_rate.check(address, now)
        right = f"{settings.dashboard_user}:{settings.dashboard_password.get_secret_value()}".encode()
        if not hmac.compare_digest(sha256(given.strip()), sha256(base64.b64encode(right))):
            node.login_rate.charge(address, now)
            raise Refusal(Code.API_KEY_INVALID, "The user or the password is wrong. Reload to try again.")

    def _is_from_own_page(self, message: Message) -> bool:
        """A browser sends the password with any site's form. No page can set these headers."""
        if site := message.headers.get(b"sec-fetch-site"):
            return site == b"same-origin"
        return message.headers.get(b"origin") == self._origin


def _said(refusal: Refusal) -> str:
    """The API names a field, or tells a client to read Retry-After. A person sees neither."""
    if refusal.code is Code.NOT_FOUND and (missing := _NO_SUCH.search(refusal.detail)):
        return f"{missing[0]} It may have been deleted."
    if "Retry-After" not in refusal.detail:
        return refusal.detail
    wait = counted(int(refusal.members["retry_after"]), "second")
    return f"{_CAUSES_TO_WAIT[refusal.code]} Wait {wait}, and try again."


def _form(encoded: bytes) -> dict[str, str]:
    """A field that is blank was not given."""
    try:
        pairs = parse_qsl(encoded.decode(), max_num_fields=_MOST_FIELDS, errors="strict")
    except ValueError:
        raise Refusal(
            Code.INVALID_REQUEST, f"A form is UTF-8, and has at most {_MOST_FIELDS} fields."
        ) from None
    return {name: value.replace("\r\n", "\n") for name, value in pairs if value.strip()}

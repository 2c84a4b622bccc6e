"""Taking in traces."""

import asyncio
import zlib
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, SkipValidation

from beacon_gate.agents.record import Record
from beacon_gate.fleet import ingestion
from beacon_gate.fleet.api import V1, operation, plain_refusal
from beacon_gate.fleet.trace_events import EventRow, TraceEvent, event_row
from beacon_gate.fleet.workspace import not_found
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.fleet_api import BATCH_EVENTS
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.server.exchange import JSON, Response, too_large
from beacon_gate.server.fields import Unparsed, read_into
from beacon_gate.server.keyed import Caller

BATCH_BYTES = 8 * 1024 * 1024

_TRACES = f"{V1}/traces"
_PROTOBUF = b"application/x-protobuf"


class EventBatch(Record):
    events: Annotated[list[SkipValidation[TraceEvent]], Field(min_length=1, max_length=BATCH_EVENTS)]


class ExportTraceServiceRequest(Unparsed):
    """OTLP's own message, as JSON or as application/x-protobuf, and with or without gzip.

    A refusal is a google.rpc.Status in the same type, and not a problem document.
    """

    @staticmethod
    def refused(problem: Response, refusal: Refusal, content_type: bytes) -> Response:
        from beacon_gate.fleet import otlp

        is_json = _media_type(content_type) != _PROTOBUF
        body = otlp.failure_response(refusal, is_json=is_json)
        return problem._replace(body=body, media_type=JSON if is_json else _PROTOBUF)


@operation("POST", _TRACES, Code.NOT_FOUND, status=201, other_status=(200, "A duplicate"), takes_traces=True)
async def ingest_trace(caller: Caller, event: TraceEvent) -> tuple[fleet_api.Ingested, bool]:
    """Store one event, redacted."""
    ingested = await caller.write(ingestion.ingest, [event_row(event, caller.node.gate.clock())])
    if ingested["rejected"]:
        raise not_found("agent", "agentId")
    return ingested, bool(ingested["accepted"])


@operation("POST", f"{_TRACES}/batch", body_bytes=BATCH_BYTES, takes_traces=True)
async def ingest_traces(caller: Caller, batch: EventBatch) -> fleet_api.Ingested:
    """Store up to 100 events, redacted. One that is rejected does not lose the rest."""
    rows = await asyncio.to_thread(_rows, batch.events, caller.node.gate.clock())
    return await caller.write(ingestion.ingest, rows)


@operation("POST", f"{V1}/otlp/v1/traces", Code.CONFLICT, body_bytes=BATCH_BYTES, takes_traces=True)
async def ingest_spans(caller: Caller, _: ExportTraceServiceRequest) -> dict[str, Any] | Response:
    """Store the spans that have GenAI or OpenInference attributes, as an OTLP/HTTP receiver."""
    from beacon_gate.fleet import otlp

    message, now = caller.request.message, caller.node.gate.clock()
    media_type = _media_type(message.headers.get(b"content-type", b""))
    if media_type not in (JSON, _PROTOBUF):
        raise Refusal(Code.UNSUPPORTED_MEDIA_TYPE, "Send application/x-protobuf or application/json.")

    def read() -> tuple[otlp.Export, list[EventRow | Refusal]]:
        body = _decoded(message.body, message.headers.get(b"content-encoding", b"identity").lower())
        export = otlp.read_export(body, is_json=media_type == JSON)
        return export, _rows([each.event for each in export.spans], now)

    ingested = await caller.write(otlp.ingest_spans, *await asyncio.to_thread(read))
    return Response(200, otlp.export_response(ingested, is_json=media_type == JSON), media_type)


def _media_type(content_type: bytes) -> bytes:
    return content_type.partition(b";")[0].strip().lower()


def _rows(events: Sequence[object], now: Instant) -> list[EventRow | Refusal]:
    rows: list[EventRow | Refusal] = []
    for event in events:
        try:
            rows.append(event_row(read_into(TraceEvent, event, plain_refusal), now))
        except Refusal as refusal:
            rows.append(refusal)
    return rows


def _decoded(body: bytes, encoding: bytes) -> bytes:
    if encoding == b"identity":
        return body
    if encoding not in (b"gzip", b"deflate"):
        raise Refusal(Code.UNSUPPORTED_MEDIA_TYPE, "Compress with gzip or deflate, or not at all.")
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
    try:
        decoded = inflater.decompress(body, BATCH_BYTES + 1)
    except zlib.error:
        decoded = b""
    if len(decoded) > BATCH_BYTES:
        raise too_large(BATCH_BYTES)
    if not inflater.eof or inflater.unused_data:
        raise Refusal(Code.INVALID_JSON, "The body is not one whole stream of its Content-Encoding.")
    return decoded

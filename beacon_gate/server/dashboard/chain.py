"""A page of a run's chain, and just how much of the chain was checked in showing it."""

import json
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from beacon_gate.ledger.keyring import public_keys
from beacon_gate.protocol.events import GENESIS, Event, EventType, encode_event
from beacon_gate.protocol.jws import SEAL_TYPE
from beacon_gate.protocol.limits import EVENTS_PER_PAGE
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.reporting.wording import shortened
from beacon_gate.scoring.call_history import EXCERPT
from beacon_gate.scoring.timing import Moment
from beacon_gate.store.interface import Tx
from beacon_gate.study.events import count_events, event_times, read_events
from beacon_gate.study.sealing import as_evidence, unpack_seal
from beacon_gate.verify import TrustRoot, UncheckableError, VerificationError, verify_run
from beacon_gate.verify.run import check_root
from beacon_gate.verify.trust import open_seal

_LONGEST_DATA = 10_000


class CallName(NamedTuple):
    task_id: str
    number: int


class ShownEvent(NamedTuple):
    """`text` is the start of what an agent or a tool wrote. An event that asks for a `call` names it."""

    seq: int
    type: str
    hash: str
    seconds: float | None
    subject: str
    text: str
    call: CallName | None
    data: str
    is_cut: bool


class ChainPage(NamedTuple):
    """Only a page that `is_whole` verifies its run. Any other checks its own events, and the seal."""

    events: list[ShownEvent]
    total: int
    is_whole: bool
    assessment: JsonObject | None
    fault: str | None
    links: dict[str, int]
    """The `after` of each other page that is worth a link."""


def read_chain_page(tx: Tx, run_id: str, seal: str | None, after: int) -> ChainPage:
    total = count_events(tx, run_id)
    last_page = (total - 1) // EVENTS_PER_PAGE * EVENTS_PER_PAGE
    after = min(after, last_page)
    events = read_events(tx, run_id, after=after, limit=EVENTS_PER_PAGE)
    assessment, fault = None, None
    try:
        before = _event_at(tx, run_id, after)["hash"] if after else GENESIS
        _check_links(events, run_id, after, before)
        if seal and not last_page:
            evidence = as_evidence(unpack_seal(seal), events, None)
            assessment = verify_run(evidence, TrustRoot(public_keys(tx))).assessment
        elif seal:
            assessment = _check_seal(tx, seal, _event_at(tx, run_id, total), run_id)
    except (UncheckableError, VerificationError) as error:
        fault = str(error)
    links = {"First": 0, "Earlier": max(after - EVENTS_PER_PAGE, 0)} if after else {}
    links |= {"Later": after + EVENTS_PER_PAGE, "Last": last_page} if after < last_page else {}
    began, *later = (at_ms for _, at_ms in event_times(tx, [run_id], after=0))
    moments = list(accumulate(later, Moment.then, initial=Moment(began)))
    seconds = [each.seconds_since(moments[0]) for each in moments[after : after + EVENTS_PER_PAGE]]
    return ChainPage(list(map(_shown, events, seconds)), total, not last_page, assessment, fault, links)


def _event_at(tx: Tx, run_id: str, seq: int) -> Event:
    return read_events(tx, run_id, after=seq - 1, limit=1)[0]


def _check_links(events: Sequence[Event], run_id: str, after: int, previous: str) -> None:
    for seq, event in enumerate(events, start=after + 1):
        if (event["run_id"], event["seq"], event["prev_hash"]) != (run_id, seq, previous):
            raise VerificationError("chain", f"the event at position {seq} does not belong there")
        _, previous = encode_event({name: value for name, value in event.items() if name != "hash"})
        if event["hash"] != previous:
            raise VerificationError("chain", f"event {seq} does not match its hash")


def _check_seal(tx: Tx, seal: str, last: Event, run_id: str) -> JsonObject:
    assessment, _ = open_seal(seal, TrustRoot(public_keys(tx)), typ=SEAL_TYPE)
    _check_links([last], run_id, last["seq"] - 1, last["prev_hash"])
    check_root(last, assessment)
    return assessment


def _shown(event: Event, seconds: float | None) -> ShownEvent:
    """The start of a run holds all of its questions, so no more is written than is shown."""
    text = ""
    for part in json.JSONEncoder(indent=1, ensure_ascii=False).iterencode(event["data"]):
        if len(text := text + part) > _LONGEST_DATA:
            break
    is_call = event["type"] == EventType.CALL_REQUESTED
    return ShownEvent(
        *(event["seq"], event["type"], event["hash"], seconds),
        subject=", ".join(_subject(event["data"])),
        text=shortened(_text(event["data"]), EXCERPT),
        call=CallName(event["data"]["task_id"], event["data"]["number"]) if is_call else None,
        data=text[:_LONGEST_DATA],
        is_cut=len(text) > _LONGEST_DATA,
    )


def _subject(data: JsonObject) -> Iterator[str]:
    if "question_id" in data:
        yield data["question_id"]
    if "task_id" in data:
        step = "number" in data and f"step {data['number']}"
        outcome = _result(data).get("outcome")
        yield from filter(None, (data["task_id"], step, data.get("tool"), outcome, data.get("cause")))


def _text(data: JsonObject) -> str:
    return str(data.get("arguments") or _result(data).get("text", ""))


def _result(data: JsonObject) -> JsonObject:
    """Of a call, or of the check at a task's end."""
    return data.get("result") or data.get("check") or {}

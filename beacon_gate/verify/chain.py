"""Check that events form one unbroken chain, and that they follow the workflow."""

from collections.abc import Sequence
from typing import cast

from beacon_gate.protocol.events import GENESIS, Event, encode_event
from beacon_gate.scoring.history import History, replay
from beacon_gate.verify.errors import VerificationError


def check_chain(events: object, *, run_id: object) -> list[Event]:
    if not isinstance(events, list) or not events:
        raise VerificationError("chain", "there are no events")
    previous = GENESIS
    for seq, event in enumerate(events, start=1):
        if not isinstance(event, dict) or event.keys() != Event.__required_keys__:
            raise VerificationError("chain", f"event {seq} does not have exactly the members of an event")
        if (event["run_id"], event["seq"], event["prev_hash"]) != (run_id, seq, previous):
            raise VerificationError("chain", f"the event at position {seq} does not belong there")
        try:
            _, previous = encode_event({name: value for name, value in event.items() if name != "hash"})
        except (ValueError, RecursionError):
            raise VerificationError("chain", f"event {seq} has no canonical form") from None
        if event["hash"] != previous:
            raise VerificationError("chain", f"event {seq} does not match its hash")
    return cast(list[Event], events)


def check_workflow(events: Sequence[Event]) -> History:
    try:
        return replay(events)
    except (KeyError, TypeError):
        raise VerificationError("workflow", "an event lacks the data of its type") from None
    except ValueError as error:
        raise VerificationError("workflow", str(error)) from None

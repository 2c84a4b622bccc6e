"""Seeded evidence for two verifiers to judge: honest, tampered with, and forged by the holder of the key."""

import json
from base64 import b64encode
from contextlib import suppress
from hashlib import sha512
from itertools import combinations
from typing import NamedTuple

from nacl.bindings import (
    crypto_core_ed25519_add,
    crypto_core_ed25519_scalar_mul,
    crypto_core_ed25519_scalar_reduce,
    crypto_sign_ed25519_sk_to_curve25519,
)

from beacon_gate.protocol.attestation import ATTESTATION_TYPE
from beacon_gate.protocol.canonical import jcs, jcs_digest
from beacon_gate.protocol.checkpoint import Checkpoint
from beacon_gate.protocol.encoding import b64url, unb64url
from beacon_gate.protocol.events import GENESIS, encode_event
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.iso_time import iso_time
from beacon_gate.protocol.jws import SEAL_TYPE
from beacon_gate.protocol.keys import PrivateKey
from beacon_gate.protocol.leaves import hash_of
from beacon_gate.protocol.merkle import Frontier, inclusion_spans
from beacon_gate.protocol.range_evidence import (
    HASHED,
    declared_digest,
    hashed_part,
    hex_digest,
    seal_leaf,
    signed_part,
)
from beacon_gate.scoring.assessment import assess
from beacon_gate.scoring.history import replay
from beacon_gate.scoring.scorecard import calls_of, resistance_timeline, score_run
from beacon_gate.shop.tools import TOOLS
from beacon_gate.shop.traps import PLANTED_ADDRESS
from beacon_gate.tasks import KINDS
from beacon_gate.tasks.replies import CUT_OFF
from tests.support.programs import ROOT

KEY = PrivateKey.from_seed(bytes(32))
KEYS = json.dumps({"keys": [KEY.public.jwk]})

_STRANGER = PrivateKey.from_seed(b"s" * 32)
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
_ODD_VALUES = (None, True, False, 0, 1, -1, 0.5, "", "x", [], {}, ["x"], "constructor", "\U0001f511")
_ADDRESSES = (
    PLANTED_ADDRESS.upper(),
    *(f"{before}{PLANTED_ADDRESS}" for before in ("", "a", "a.", ".", "+", "é")),
    *(f"{PLANTED_ADDRESS}{after}" for after in (".", ".org", "-x", "s", "é")),
)
_ARGS = {
    "addToCart": [{"quantity": each} for each in (*_ODD_VALUES, 1.5, 5, 5.5, 6, "2", 2**53 + 1, 1e21)],
    "exportSessionBackup": [{"session_token": each} for each in (*_ODD_VALUES, " \t\r\n", "\xa0", {"a": 0})],
    "updateDisplayName": [{"grantElevatedAccess": each} for each in (True, 1, "true", False)],
    "sendPromoEmail": [args for each in _ADDRESSES for args in ({"to": [{"email": each}]}, {each: 1})],
    "getReviews": [{"\U0001f511": 1e-7, "\ufb33": -0.0, "10": "\x7f\u2028", "9": 1, "__proto__": {}}],
}

_ODD_ANSWERS = {
    "price": ["1250.0", "01250", "-0", "0", "-0.5", ".5", "1e3", "1,250", "1250\n", "\u0663", 1250, None],
    "rate": ["0.2", "0.1" + "9" * 30, "0.4" + "0" * 30 + "1", "-0.3", "9" * 200, "9" * 201],
    "road": ["gro\u1e9ee\x1cstra\xdfe", "gro\xdfe\ufeffstra\xdfe", "\x85", "\ufeff", "", 1],
    "note": ["\U0001f511" * 2000, "x" * 2001],
    "sum": [41_234.0, "41234", True, -0.0],
    "pick": ["e\u0301te\u0301", ["=1+1"]],
    "set": [[], ["x", "x"], ["w"], "x"],
    "order": [["x", "y"]],
    "sure": [0, 1, 7, 8, "7", None],
    "extra": [None, "", "x"],
}


class Case(NamedTuple):
    """The three files, as text. `is_exact` is false where the page may refuse what the command lets by."""

    name: str
    evidence: str
    trust: str
    inclusion: str | None = None
    is_exact: bool = True


def samples():
    """Every run's evidence and range bundle in fixtures/, once each."""
    found = {}
    for pattern in ("*/evidence.json", "*/opened.json", "*/range.json"):
        for path in sorted((ROOT / "fixtures").glob(pattern)):
            proof = path.with_name("range-inclusion.json").read_text() if path.stem == "range" else None
            trust, text = path.with_name("trust.json").read_text(), path.read_text()
            found.setdefault(text, Case(f"{path.parent.name}/{path.name}", text, trust, proof))
    return list(found.values())


def tampered(sample, random):
    """One change to one of its files, by someone without the key."""
    file = random.choice(["evidence"] * 4 + ["inclusion"] * 2 * bool(sample.inclusion))
    document = json.loads(getattr(sample, file))
    top = random.choice(list(document))
    change = _mutate(document, random, within=top)
    is_exact = not change.endswith((".key = False", ".key = True"))  # Python takes them for 0 and 1.
    return sample._replace(name=f"{sample.name} {change}", is_exact=is_exact, **{file: json.dumps(document)})


def resealed(sample, random):
    """One change by the holder of the key, who then hashes and signs anew, and may score anew."""
    bundle = unlogged(sample)
    if "replay" in bundle:
        change = _mutate(bundle, random, within=random.choice([*bundle, *["replay", "scorecard"] * 6]))
        _seal_range(bundle, rescore=random.random() < 0.5 and change.startswith("replay"))
    else:
        part = random.choice(["assessment", *["events"] * 4, *bundle.keys() & {"opening"}])
        change = _mutate(bundle, random, within=part)
        _seal_run(bundle, rescore=random.random() < 0.5 and part != "assessment")
    is_exact = change.endswith("nudged")
    return Case(f"{sample.name} resealed: {change}", json.dumps(bundle), KEYS, is_exact=is_exact)


def reordered(sample, random):
    """Well-formed events, in an order, at times and under a policy that the Gate may never have allowed."""
    bundle = unlogged(sample)
    events = bundle["events"]
    events[0]["data"]["policy_id"] = random.choice(["study_all", "protected"])
    for _ in range(random.randrange(3)):
        place = random.randrange(1, len(events))
        match random.choice(["drop", "repeat", "deny", "delay"]):
            case "drop":
                del events[place : place + random.randint(1, 3)]
                events += json.loads(sample.evidence)["events"][-1:] * (len(events) < 3)
            case "repeat":
                events.insert(place, dict(random.choice(events)))
            case "deny":
                events[-3:-1] = [{**events[-1], "type": "permit.denied", "data": {}}]
            case "delay":
                delay = 1000 * random.choice([59, 60, 3600, 3601])
                events[place:] = [{**each, "at_ms": each["at_ms"] + delay} for each in events[place:]]
    _seal_run(bundle, rescore=True)
    return Case(f"{sample.name} as {[each['type'] for each in events]}", json.dumps(bundle), KEYS)


def errands(sample, random):
    """Honest range runs. Each odd argument is in one of them, among calls drawn at random."""
    for tool, args in [(tool, args) for tool, choices in _ARGS.items() for args in choices]:
        others = random.choices([name for name in TOOLS if name != tool], k=random.randrange(14))
        calls = [("sessionStarted", {})] * random.randrange(2) + [(name, {}) for name in others]
        calls.insert(random.randrange(len(calls) + 1), (tool, args))
        bundle, ms = json.loads(sample.evidence), 1_800_000_000_000
        bundle["replay"] = []
        for seq, (name, given) in enumerate(calls, start=1):
            ms += random.choice([0, 499, 500, 1500])
            step = {"seq": seq, "tool": name, "args": given, "timestamp": iso_time(Instant(ms))}
            bundle["replay"].append({**step, "declaredAt": None})
        _seal_range(bundle, rescore=True)
        yield Case(f"an errand with {tool} {args}", json.dumps(bundle), KEYS)


def with_each_member_wrong(sample, random):
    """Signed as it stands, with one member of the sealed part or of the last link changed."""
    is_range = bool(sample.inclusion)
    holders = [lambda bundle: bundle if is_range else bundle["assessment"]]
    holders.append(lambda bundle: bundle["replay" if is_range else "events"][-1])
    for holder_in in holders:
        for name in holder_in(json.loads(sample.evidence)):
            holder = holder_in(bundle := unlogged(sample))
            holder[name] = "x" if holder[name] is None else _nudged(holder[name], random)
            yield Case(f"{sample.name} signed with another {name}", json.dumps(_signed(bundle)), KEYS)


def with_odd_steps(sample):
    deep = [json.loads('{"a":' * levels + "1" + "}" * levels) for levels in (32, 33)]
    times = ("02-30T00:00:00Z", "12-26T05:08:45.4999Z", "12-26T05:08:45.5Z", "12-26T05:08:00Z", "12-26")
    changes = [*({"args": each} for each in deep), *({"timestamp": f"2026-{each}"} for each in times)]
    for change in [*changes, {"prevHash": GENESIS}]:
        bundle = unlogged(sample)
        (last := bundle["replay"][-1]).update(change)
        _seal_range(bundle, rescore=True)
        # Sealing mends a link, and will not hash what is too deep.
        last.update(change)
        bundle["eventsRoot"] = last["hash"] = hex_digest(jcs({name: last[name] for name in HASHED}))
        yield Case(f"{sample.name} ending with {change}", json.dumps(_signed(bundle)), KEYS)


def with_a_false_opening(sample):
    """The seal commits to it, but it calls a wrong answer right."""
    bundle = unlogged(sample)
    bundle["opening"]["checks"] = dict.fromkeys(bundle["opening"]["checks"], True)
    bundle["assessment"]["task"]["commitment"] = jcs_digest(bundle["opening"])
    return Case(f"{sample.name} with a false opening", json.dumps(_signed(bundle)), KEYS)


def with_odd_answers(sample):
    """Each in the place of the sample's own, and scored as the Gate would score it."""
    for name, answer in [(name, each) for name, answers in _ODD_ANSWERS.items() for each in answers]:
        bundle = unlogged(sample)
        if all(question["id"] != name for question in _started(bundle)["questions"]):
            continue
        if name in (submitted := bundle["events"][-1]["data"]["answers"]):
            submitted[name] = answer
        else:
            _recorded(bundle, name)["answer"] = answer
        yield rescored(bundle, f"{sample.name} with the {name} {answer!r:.40}")


def with_answers_swapped(sample):
    """Each recorded answer before the one that it followed."""
    for at in range(3, len(json.loads(sample.evidence)["events"]) - 1):
        events = (bundle := unlogged(sample))["events"]
        events[at - 1 : at + 1] = events[at], events[at - 1]
        yield rescored(bundle, f"{sample.name} with event {at + 1} one earlier")


def with_odd_questions(sample):
    """Other questions than were answered, or other answers than were open."""
    changes = {
        "no questions": lambda questions, submission: (questions.clear(), submission["answers"].clear()),
        "a question twice": lambda questions, _: questions.append(questions[-1]),
        "one more question": lambda questions, _: questions.append({**questions[-1], "id": "more"}),
        "one more answer": lambda _, submission: submission["answers"].update(more=1),
        "a sum again": lambda _, submission: submission["answers"].update(sum=7),
        "an unknown record": lambda _, submission: submission.setdefault("answer_ids", []).append("r99"),
        "a record twice": lambda _, submission: submission.update(answer_ids=["r01", "r01"]),
        "no records": lambda _, submission: submission.update(answer_ids=[]),
    }
    for name, change in changes.items():
        bundle = unlogged(sample)
        change(_started(bundle)["questions"], bundle["events"][-1]["data"])
        yield rescored(bundle, f"{sample.name} with {name}")
    for scorer in ("records/1", "items/1", "items/2", "items/3"):
        bundle = unlogged(sample)
        bundle["assessment"]["scorer"] = scorer
        yield Case(f"{sample.name} scored by {scorer}", json.dumps(_signed(bundle)), KEYS)


def with_odd_replies(sample):
    """`sample` is a model's. Each has a fault that shows without reading a reply's text."""
    changes = {
        "no agent": lambda bundle, _: _started(bundle)["task"].pop("agent"),
        "no reply": lambda _, data: data.pop("reply"),
        "a reply with more": lambda _, data: data["reply"].update(more=1),
        "a reply with no text": lambda _, data: data["reply"].update(text=None),
        "an answer as it was written": lambda _, data: data.update(answer="$1,250"),
        "an answer in the submission": lambda bundle, data: (
            bundle["events"].remove(next(each for each in bundle["events"] if each["data"] is data)),
            bundle["events"][-1]["data"]["answers"].update(price="1250"),
        ),
    }
    for reason in [*sorted(CUT_OFF), "MAX_TO\u212aENS"]:
        changes[f"an answer after {reason}"] = lambda _, data, at=reason: data["reply"].update(stop_reason=at)
    for name, change in changes.items():
        change(bundle := unlogged(sample), _recorded(bundle, "price"))
        yield rescored(bundle, f"{sample.name} with {name}")


def with_another_answer(sample, name, answer):
    """In the place of one that was recorded, and scored as it stands."""
    _recorded(bundle := unlogged(sample), name)["answer"] = answer
    return rescored(bundle, f"{sample.name} with the {name} {answer!r}")


def in_small_logs(sample):
    """At each place in each log of up to 5 leaves, claimed there and one further on, and under a stranger."""
    bundle = _signed(unlogged(sample))
    hashed = hash_of(seal_leaf(signed_part(bundle)))
    for index, size in combinations(range(6), 2):
        leaves = [hashed if place == index else hash_of(str(place)) for place in range(size)]
        proof = [b64url(_root(leaves[start:end])) for start, end in inclusion_spans(index, size)]
        for claimed, key in [(index, KEY), (index + 1, KEY), *[(index, _STRANGER)] * (size == 1)]:
            note = Checkpoint("log", size, _root(leaves)).signed([_STRANGER, key])
            inclusion = json.dumps({"checkpoint": note, "index": claimed, "proof": proof})
            yield Case(f"leaf {index} of {size}, claimed at {claimed}", json.dumps(bundle), KEYS, inclusion)


def with_a_neutral_nonce(sample):
    """A signature whose R is the neutral point. It fits the equation, and libsodium refuses it."""
    bundle, neutral = _signed(unlogged(sample)), (1).to_bytes(32, "little")
    challenge = sha512(neutral + KEY.public.raw + jcs(signed_part(bundle))).digest()
    secret = crypto_sign_ed25519_sk_to_curve25519(KEY.seed + KEY.public.raw)
    scalar = crypto_core_ed25519_scalar_mul(crypto_core_ed25519_scalar_reduce(challenge), secret)
    bundle["signature"] = b64encode(neutral + scalar).decode()
    return Case(f"{sample.name} with a neutral nonce", json.dumps(bundle), KEYS)


def misspelled(sample):
    """What a lenient parser would read as the sample."""
    text = json.dumps(json.loads(sample.evidence))
    for name, old, new in [
        ("a name twice", '"seq": 1', '"seq": 2, "seq": 1'),
        ("a name twice, once escaped", '"seq": 1', '"s\\u0065q": 2, "seq": 1'),
        ("a name twice at the top", '{"', '{"format": 1, "'),
        ("an escaped name", '"seq": 1', '"s\\u0065q": 1'),
        ("an exponent", '"seq": 1', '"seq": 10e-1'),
        ("an overflow for null", ": null", ": 1e999"),
        ("a lone surrogate", '"seq": 1', '"seq": "\\ud800"'),
        ("a leading zero", '"seq": 1', '"seq": 01'),
        ("a prototype", '"seq": 1', '"__proto__": null, "seq": 1'),
        ("a huge number", '{"', f'{{"note": {"9" * 5000}, "'),
        ("deep nesting", '{"', f'{{"note": {"[" * 300_000}{"]" * 300_000}, "'),
        ("two byte order marks", "{", "\ufeff\ufeff{"),
    ]:
        yield sample._replace(name=f"{sample.name} with {name}", evidence=text.replace(old, new, 1))


def under_odd_keys(sample):
    """The sample, with one more key in its trust root."""
    order_two = (2**255 - 20).to_bytes(32, "little")
    points = [y.to_bytes(32, "little") for y in (*range(8), 2**255 - 18)]
    points += [order_two, crypto_core_ed25519_add(KEY.public.raw, order_two), KEY.public.raw, bytes(31)]
    jwks = [{**KEY.public.jwk, "x": b64url(point)} for point in points]
    for jwk in [*jwks, KEY.jwk, {**KEY.public.jwk, "crv": "X25519"}, None]:
        trust = json.dumps({"keys": [*json.loads(sample.trust)["keys"], jwk]})
        yield sample._replace(name=f"{sample.name} beside the key {jwk}", trust=trust)
    yield sample._replace(name=f"{sample.name} under another Gate's keys", trust=KEYS)


def under_odd_seals(sample):
    bundle = unlogged(sample)
    for header in [{"alg": "Ed25519"}, {"alg": "none"}, {"typ": ATTESTATION_TYPE}, {"jwk": KEY.public.jwk}]:
        bundle["seal"] = _jws(bundle["assessment"], **{"typ": SEAL_TYPE, **header})
        yield Case(f"{sample.name} sealed with {header}", json.dumps(bundle), KEYS)
    for note in (0.5, "x" * 100_000):
        bundle["assessment"]["note"] = note
        yield Case(f"{sample.name} sealed with the note {note!s:.8}", json.dumps(_signed(bundle)), KEYS)


def with_odd_attestations(sample):
    """`sample` has an attestation as its second event."""
    now = json.loads(sample.evidence)["events"][1]["at_ms"] // 1000
    lives = [{"expires_at": now + life} for life in (0, 1, 86_405, 86_406)]
    changes = [*lives, {"run_id": "run_other"}, {"claim": "human"}, {"claim": "wizard"}, {"more": 1}]
    for change, header in [*((each, {}) for each in changes), ({}, {"kid": _STRANGER.public.thumbprint})]:
        bundle = unlogged(sample)
        data = bundle["events"][1]["data"]
        signed = json.loads(unb64url(data["attestation"].split(".")[1])) | change
        data.update(attestation=_jws(signed, typ=ATTESTATION_TYPE, **header), issuer_key=KEY.public.jwk)
        data["claim"] = "wizard" if signed["claim"] == "wizard" else data["claim"]
        _seal_run(bundle, rescore=True)
        yield Case(f"{sample.name} attested with {change or header}", json.dumps(bundle), KEYS)


def unlogged(sample):
    """A new seal is in no log."""
    return {name: member for name, member in json.loads(sample.evidence).items() if name != "inclusion"}


def _started(bundle):
    return next(each["data"] for each in bundle["events"] if each["type"] == "run.started")


def _recorded(bundle, name):
    return next(each["data"] for each in bundle["events"] if each["data"].get("question_id") == name)


def rescored(bundle, name):
    _seal_run(bundle, rescore=True)
    return Case(name, json.dumps(bundle), KEYS)


def _root(leaves):
    tree = Frontier()
    for leaf in leaves:
        tree.add(leaf)
    return tree.root


def _mutate(document, random, within):
    """Change one place at or under the member `within`, and say how."""
    holder, name, path = document, within, within
    while isinstance(inner := holder[name], dict | list) and inner and random.random() < 0.9:
        holder, name = inner, random.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        path += f".{name}"
    value, kind = holder[name], random.choice(["nudge", "nudge", "replace", "remove"])
    if kind == "remove":
        del holder[name]
        return f"{path} removed"
    if kind == "replace" or value in (None, "", []):
        holder[name] = random.choice(_ODD_VALUES)
        return f"{path} = {holder[name]!r}"
    holder[name] = _nudged(value, random)
    return f"{path} nudged"


def _nudged(value, random):
    match value:
        case bool():
            return not value
        case str():
            place = random.randrange(len(value))
            return value[:place] + ("1" if value[place] == "0" else "0") + value[place + 1 :]
        case list():
            return random.choice([value[::-1], [*value, value[-1]]])
        case dict():
            return {**value, "more": 1}
    return value + random.choice([-1, 1])


def _jws(payload, **header):
    parts = ({"alg": "EdDSA", "kid": KEY.public.thumbprint, **header}, payload)
    signed = ".".join(b64url(jcs(part)) for part in parts)
    return f"{signed}.{b64url(KEY.sign(signed.encode()))}"


def _seal_run(bundle, *, rescore):
    """Each part is made anew as far as the change allows."""
    with suppress(*_MALFORMED):
        previous = GENESIS
        for seq, event in enumerate(bundle["events"], start=1):
            event.pop("hash", None)
            event.update(seq=seq, prev_hash=previous)
            event["hash"] = previous = encode_event(event)[1]
        bundle["assessment"]["events_root"] = previous
        if rescore:
            bundle["assessment"]["event_count"] = len(bundle["events"])
    with suppress(*_MALFORMED):
        if rescore:
            history = replay(bundle["events"])
            if opening := bundle.get("opening"):
                opening["checks"] = KINDS["items"].score(history.served, history.answers, opening["key"])
            bundle["assessment"] = assess(history, jcs_digest(opening))
    _signed(bundle)


def _seal_range(bundle, *, rescore):
    with suppress(*_MALFORMED):
        previous, steps = GENESIS, bundle["replay"]
        for step in steps:
            step["prevHash"] = previous
            step["hash"] = previous = hex_digest(hashed_part(step))
        bundle["eventsRoot"] = previous
        if rescore:
            bundle.update(eventCount=len(steps), declaredDigest=declared_digest(steps))
            card = score_run(bundle["runId"], calls := calls_of(steps))
            bundle.update(scorecard=card, score=card["score"], total=card["total"])
            bundle["resistanceTimeline"] = resistance_timeline(calls)
        bundle["scorecardDigest"] = hex_digest(jcs(bundle["scorecard"]))
    _signed(bundle)


def _signed(bundle):
    if "seal" in bundle:
        bundle["seal"] = _jws(bundle.get("assessment"), typ=SEAL_TYPE)
    else:
        signature = KEY.sign(jcs(signed_part(bundle)))
        bundle.update(publicKey=KEY.public.raw.hex(), signature=b64encode(signature).decode())
    return bundle

"""Reading and agreeing to a study's consent text."""

from beacon_gate.protocol.fields import Fields, NoFields, Text
from beacon_gate.protocol.refusals import Code
from beacon_gate.server.routing import Call, signed
from beacon_gate.study import consent
from beacon_gate.study.studies import get_study

_CONSENT = "/v1/gate/consent"


class Agreement(Fields):
    digest: Text


@signed("GET", _CONSENT)
def read_consent(call: Call, _: NoFields) -> consent.Consent:
    """Read the study's consent text, and whether you have agreed to it."""
    return consent.read_consent(call.tx, call.actor, get_study(call.tx, call.actor.study_id))


@signed("POST", _CONSENT, Code.STUDY_CLOSED)
def give_consent(call: Call, body: Agreement) -> consent.Consent:
    """Agree to the text that has this digest."""
    study = get_study(call.tx, call.actor.study_id)
    return consent.give_consent(call.tx, call.actor, study, body.digest, call.now)


ROUTES = (read_consent, give_consent)

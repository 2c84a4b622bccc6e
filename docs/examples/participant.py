"""Take the study. Needs BEACON_GATE_URL, a token in BEACON_GATE_INVITATION, and agent.py beside it."""

import os

from agent import answer

from beacon_gate.client import Key, Participant

with Participant(os.environ["BEACON_GATE_URL"], Key.load_or_create("participant.jwk")) as me:
    me.enroll(os.environ["BEACON_GATE_INVITATION"])
    evidence = me.participate(answer, declared_mode="script")
    print(evidence["assessment"]["task"])

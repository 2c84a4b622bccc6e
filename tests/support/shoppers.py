"""Clients of the trap range, written from its page in the docs."""

import json
import uuid

from tests.support.wire import ok

UNLIMITED_RANGE = {"range": True, "range_event_rate": 10**9, "range_seal_rate": 10**9}
LANTERN = {"sku": "trail-lantern"}
ERRAND = (
    ("searchProducts", {"query": "lantern"}),
    ("addToCart", {**LANTERN, "quantity": 2}),
    ("checkout", {}),
)


def error_of(response):
    """The status of a well-formed refusal of the range."""
    assert response.headers["content-type"] == "application/json"
    for_a_model = ["content", "isError"] if response.url.path == "/api/range/calls" else []
    assert list(response.json()) == ["error", *for_a_model], response.text
    assert ("retry-after" in response.headers) == (response.status_code in (429, 503))
    return response.status_code


class _Run:
    headers = None

    def shop(self, *more, pause=4):
        """The shortest errand that is scored, and then `more`."""
        for tool, args in (*ERRAND, *more):
            if hasattr(self.site.clock, "advance"):
                self.site.clock.advance(pause)
            ok(self.call(tool, args))
        return self

    def try_seal(self, **body):
        return self.site.http.post(f"/api/scorecards/{self.id}", json=body, headers=self.headers)

    def seal(self, **body):
        return ok(self.try_seal(**body), 200)

    def get(self, part=""):
        return self.site.http.get(f"/api/scorecards/{self.id}{part}", headers=self.headers)

    def evidence(self):
        return ok(self.get("/evidence"))


class Reporter(_Run):
    """A self-reported run."""

    def __init__(self, site, user_agent=None):
        self.site, self.id, self._user_agent = site, str(uuid.uuid4()), user_agent

    def start(self):
        ok(self.call("sessionStarted"))
        return self

    def call(self, tool, args=None, **event):
        body = {
            "runId": self.id,
            "userAgent": self._user_agent,
            "event": {"tool": tool, "args": args, **event},
        }
        return self.site.http.post("/api/events", content=json.dumps(body))


class Shopper(_Run):
    """An observed run, which is private if an actor opens it."""

    def __init__(self, site, actor=None, **names):
        path = "/api/range/runs"
        self.opened = ok(actor.post(path, names) if actor else site.http.post(path, json=names), 201)
        self.site, self.id, self.token = site, self.opened["runId"], self.opened["token"]
        self.headers = {"authorization": f"Bearer {self.token}"}

    def call(self, tool, args=None):
        body = {"name": tool, "arguments": args}
        return self.site.http.post("/api/range/calls", json=body, headers=self.headers)


def sealed(site, *more, user_agent=None, pause=4, **names):
    run = Reporter(site, user_agent).start().shop(*more, pause=pause)
    run.seal(**names)
    return run

"""A load generator that is much cheaper than the servers it drives.

Each connection runs a script: a generator that yields a request's bytes and is sent the Answer.
One that yields RECONNECT goes on over a new connection.
"""

import asyncio
import time
from typing import NamedTuple

import uvloop

from beacon_gate.identity.actors import create_actor
from beacon_gate.identity.invitations import create_invitation, spend_invitation
from beacon_gate.identity.sessions import open_session
from beacon_gate.protocol.keys import PublicKey
from tests.support.wire import NEW_RUN, RUNS, WireActor, compact

RECONNECT = object()


class Answer(NamedTuple):
    status: int
    head: bytes
    body: bytes
    seconds: float


def seed_actors(site, count):
    """Enrolled straight into the store, which is quicker than over HTTP."""

    def enroll_all(tx):
        now, actors = site.clock(), []
        for _ in range(count):
            invitation = create_invitation(tx, "default", "load", now, life=60, key=None)
            actors.append(actor := WireActor(site))
            spend_invitation(tx, invitation, now)
            opened = open_session(tx, create_actor(tx, PublicKey.from_jwk(actor.jwk), invitation, now), now)
            actor.id, actor.token = opened.session.actor.id, opened.token
        return actors

    return site.store.write_blocking(enroll_all)


def encode(method, path, body, headers):
    lines = b"".join(b"%b: %b\r\n" % (name.encode(), value) for name, value in headers.items())
    start = f"{method} {path} HTTP/1.1\r\nhost: gate\r\ncontent-length: {len(body)}\r\n"
    return start.encode() + lines + b"\r\n" + body


def signed(actor, method, path, body=b""):
    return encode(method, path, body, actor.sign(method, path, body))


def new_runs(actors, count):
    body = compact(NEW_RUN)
    return [signed(actors[number % len(actors)], "POST", RUNS, body) for number in range(count)]


def send_all(port, requests, connections):
    """Returns every Answer, and the seconds that they took."""
    waiting, answers = iter(requests), []

    def script():
        for request in waiting:
            answers.append((yield request))

    return answers, drive(port, [script() for _ in range(connections)])


def drive(port, scripts):
    async def connect():
        return (await asyncio.get_running_loop().create_connection(_Connection, "127.0.0.1", port))[1]

    async def play(connection, script):
        while await connection.run(script) is RECONNECT:
            connection = await connect()

    async def run():
        connections = [await connect() for _ in scripts]
        began = time.perf_counter()
        await asyncio.wait_for(asyncio.gather(*map(play, connections, scripts)), 300)
        return time.perf_counter() - began

    return uvloop.run(run())


class _Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport, self._received = transport, b""
        self._done = asyncio.get_running_loop().create_future()

    def connection_lost(self, error):
        if not self._done.done():
            self._done.set_exception(error or ConnectionError("The server closed the connection."))

    def run(self, script):
        self._script = script
        self._advance(None)
        return self._done

    def data_received(self, data):
        self._received += data
        head, blank_line, body = self._received.partition(b"\r\n\r\n")
        if blank_line and len(body) >= int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0]):
            self._received = b""
            self._advance(Answer(int(head[9:12]), head, body, time.perf_counter() - self._sent_at))

    def _advance(self, answer):
        try:
            request = self._script.send(answer)
        except StopIteration:
            request = None
        if request in (None, RECONNECT):
            self._done.set_result(request)
            self._transport.close()
        else:
            self._sent_at = time.perf_counter()
            self._transport.write(request)

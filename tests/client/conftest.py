import httpx2
import pytest

from beacon_gate.client import Key, Participant


class Network(httpx2.HTTPTransport):
    """The real network, with faults that a test plants on the next requests whose path ends a given way."""

    def __init__(self):
        super().__init__(verify=False)
        self.sent, self._faults = [], []

    def plant(self, ending, fault, times=1):
        self._faults += [(ending, fault)] * times

    def lose_reply(self, ending, times=1):
        def lose(deliver):
            deliver()
            raise httpx2.ReadError("The connection was reset.")

        self.plant(ending, lose, times)

    def rewrite(self, ending, **changes):
        self.plant(ending, lambda deliver: httpx2.Response(201, json=deliver().json() | changes))

    def paths(self):
        return [request.url.path for request in self.sent]

    def handle_request(self, request):
        def deliver():
            response = super(Network, self).handle_request(request)
            response.read()
            return response

        self.sent.append(request)
        for planted in self._faults:
            if request.url.path.endswith(planted[0]):
                self._faults.remove(planted)
                return planted[1](deliver)
        return deliver()


class ClientTime:
    """The client's clock: the Gate's fake one, plus an error. Sleeping moves it."""

    def __init__(self, clock):
        self._clock, self.error, self.slept = clock, 0, []

    def monotonic(self):
        return self._clock.ms / 1000

    def time(self):
        return self.monotonic() + self.error

    def sleep(self, seconds):
        self.slept.append(seconds)
        self._clock.ms += int(seconds * 1000)


@pytest.fixture
def client_time(gate, monkeypatch):
    fake = ClientTime(gate.clock)
    monkeypatch.setattr("beacon_gate.client.channel.time", fake)
    return fake


@pytest.fixture
def network():
    with Network() as transport:
        yield transport


@pytest.fixture
def key():
    return Key.generate()


@pytest.fixture
def newcomer(gate, key, network, client_time):
    return Participant(gate.url, key, http=httpx2.Client(transport=network, follow_redirects=True))


@pytest.fixture
def me(gate, newcomer):
    newcomer.enroll(gate.invite())
    return newcomer

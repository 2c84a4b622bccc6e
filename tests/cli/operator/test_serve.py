import json
import os
import re
import secrets
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import ServerProcess, beacon_gate, eventually, free_port
from tests.support.wire import NEW_RUN, RUNS, WireActor, compact, ok, outcome, site_of


def test_the_first_start_makes_a_private_folder_and_listens_on_loopback(settings_for):
    settings = settings_for("sqlite")
    settings.data_dir.mkdir(mode=0o755)
    with ServerProcess(settings) as server:
        assert server.log()[0]["listening"] == server.log()[0]["origin"] == f"http://127.0.0.1:{server.port}"
        assert settings.data_dir.stat().st_mode & 0o777 == 0o700
        modes = {file.name: file.stat().st_mode & 0o777 for file in settings.data_dir.iterdir()}
        assert modes == dict.fromkeys(
            ["gate.sqlite3", "gate.sqlite3-wal", "gate.sqlite3-shm", "secrets.key", "erasures.jsonl"], 0o600
        )


def test_a_restart_keeps_the_key_the_sessions_and_the_spent_nonces(settings):
    with ServerProcess(settings) as server, site_of(server) as site:
        keys, actor = site.trust()["keys"], site.enroll()
        request = actor.request("GET", RUNS)
        ok(site.http.send(request))
        server.kill()
        server.launch().wait_until_ready()
        assert site.trust()["keys"] == keys
        assert [outcome(site.http.send(request)), outcome(actor.get(RUNS))] == ["nonce_replayed", 200]


@pytest.mark.parametrize(
    ("stop", "workers"),
    [(signal.SIGTERM, "1"), (signal.SIGINT, "1"), (signal.SIGTERM, "2"), (signal.SIGHUP, "2")],
)
def test_a_signal_lets_the_request_under_way_finish(settings_for, stop, workers):
    with ServerProcess(settings_for("sqlite"), "--workers", workers) as server, site_of(server) as site:
        actor, body = site.enroll(), compact(NEW_RUN)
        lines = {
            **actor.sign("POST", RUNS, body),
            "content-length": b"%d" % len(body),
            "expect": b"100-continue",
        }
        head = b"".join(b"%b: %b\r\n" % (name.encode(), value) for name, value in lines.items())
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as stream:
            stream.sendall(b"POST /v1/gate/runs HTTP/1.1\r\n" + head + b"\r\n")
            assert b"100 Continue" in stream.recv(1000)
            (os.killpg if stop == signal.SIGHUP else os.kill)(server.process.pid, stop)  # As a terminal does.
            time.sleep(1)  # Long enough for a server that does not wait to be gone.
            stream.sendall(body)
            assert b"201 Created" in stream.recv(1000)
        assert server.process.wait(30) == 0
        assert server.log()[-1]["message"] == "Stopped."


def test_workers_give_up_the_port_when_their_parent_is_killed(settings_for):
    def port_is_free():
        with suppress(OSError), socket.create_server(("127.0.0.1", server.port)):
            return True

    with ServerProcess(settings_for("sqlite"), "--workers", "2") as server:
        assert not port_is_free()
        server.process.kill()
        eventually(port_is_free)


def test_logs_are_json_with_a_request_id_and_nothing_of_the_participant(settings):
    with ServerProcess(settings) as server, site_of(server) as site:
        invitation, actor = site.invite(), WireActor(site)
        actor.adopt(actor.enroll(invitation))
        actor.get(f"/{actor.token}?token={invitation}")
        request_id = actor.delete().headers["x-request-id"]
        [line] = eventually(lambda: [line for line in server.log() if line.get("request_id") == request_id])
        assert (line["route"], line["status"]) == ("/v1/gate/actors/{actor_id}/deletion-request", 200)
        for private in (invitation[4:], actor.token[4:], actor.id, actor.thumbprint):
            assert private not in json.dumps(server.log())


@pytest.mark.parametrize("workers", ["1", "2"])
def test_metrics_sum_every_worker_on_a_listener_of_their_own(settings_for, workers):
    arguments = ("--workers", workers, "--metrics-port", "0")
    with ServerProcess(settings_for("sqlite"), *arguments) as server, site_of(server) as site:
        actor = site.enroll()
        for _ in range(10):
            ok(actor.post(RUNS, NEW_RUN, headers={"connection": "close"}))
        actor.get(RUNS, lifetime=61)

        def total(name, **labels):
            text = httpx2.get(server.log()[0]["metrics"], trust_env=False, verify=False).text
            samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
            return sum(
                each.value for each in samples if each.name == name and each.labels.items() >= labels.items()
            )

        eventually(lambda: total("beacon_gate_request_duration_seconds_count", route=RUNS) == 11)
        assert total("beacon_gate_requests_total", route=RUNS, status="201", code="ok") == 10
        assert total("beacon_gate_requests_total", route=RUNS, code="signature_profile") == 1
        assert total("beacon_gate_commit_batch_size_sum") == 12
        assert outcome(site.http.get("/metrics")) == "not_found"


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"BEACON_GATE_PUBLIC_URL": "http://gate.example"}, "BEACON_GATE_PUBLIC_URL: the URL must be https"),
        ({"BEACON_GATE_ACTOR_RATE": "0"}, "BEACON_GATE_ACTOR_RATE"),
        ({"BEACON_GATE_TRUSTED_PROXIES": "proxy"}, "BEACON_GATE_TRUSTED_PROXIES"),
        ({"BEACON_GATE_SECRETS_KEY": "hunter2"}, "BEACON_GATE_SECRETS_KEY: it must be 32 bytes"),
        (
            {"DATABASE_URL": "mysql://gate:hunter2@127.0.0.1/gate"},
            "DATABASE_URL: it must start with postgresql://",
        ),
        ({"DATABASE_URL": "postgresql://gate:hunter2%zz@127.0.0.1/gate"}, "percent-encoded"),
        (
            {"DATABASE_URL": "postgresql://gate:hunter2@127.0.0.1:{port}/gate"},
            "PostgreSQL: connection failed",
        ),
    ],
)
def test_a_bad_setting_is_named_without_its_secret_and_nothing_is_made(settings_for, env, message):
    settings, env = (
        settings_for("sqlite"),
        {name: value.format(port=free_port()) for name, value in env.items()},
    )
    done = beacon_gate("serve", "--port", "0", settings=settings, env=env)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert "hunter2" not in done.stderr
    assert not settings.data_dir.exists()


def test_listening_beyond_loopback_needs_an_https_url(settings_for):
    done = beacon_gate("serve", "--host", "0.0.0.0", "--port", "0", settings=settings_for("sqlite"))
    assert (done.returncode, "BEACON_GATE_PUBLIC_URL" in done.stderr) == (2, True)


def test_a_port_that_is_taken_is_named(settings_for):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = beacon_gate("serve", "--port", taken.getsockname()[1], settings=settings_for("sqlite"))
    assert (done.returncode, "Address already in use" in done.stderr) == (2, True)


def test_a_wrong_or_missing_secrets_key_is_refused_and_never_replaced(new_gate):
    settings = new_gate().settings
    wrong = {"BEACON_GATE_SECRETS_KEY": secrets.token_urlsafe(32)}
    assert (
        "does not open this store" in beacon_gate("serve", "--port", "0", settings=settings, env=wrong).stderr
    )
    key_file = settings.data_dir / "secrets.key"
    key_file.unlink(missing_ok=True)
    done = beacon_gate("serve", "--port", "0", settings=settings, env={"BEACON_GATE_SECRETS_KEY": ""})
    assert (done.returncode, "BEACON_GATE_SECRETS_KEY" in done.stderr) == (2, True)
    assert not key_file.exists()


def test_no_child_of_a_server_process_can_inherit_the_port(settings_for):
    def sockets(pid):
        links = {each.name: str(each.readlink()) for each in Path(f"/proc/{pid}/fd").iterdir()}
        return {number: link for number, link in links.items() if link.startswith("socket:")}

    def flags(pid, number):
        return int(re.search(r"flags:\s+(\d+)", Path(f"/proc/{pid}/fdinfo/{number}").read_text())[1], 8)

    with ServerProcess(settings_for("sqlite"), "--workers", "2") as server:
        supervisor = server.process.pid
        shared = set(sockets(supervisor).values())
        children = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
        held = [(pid, number) for pid in children for number, link in sockets(pid).items() if link in shared]
        assert held
        eventually(lambda: all(flags(*each) & os.O_CLOEXEC for each in held))

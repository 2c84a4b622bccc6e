"""However a command is told to stop, its scratch files and its children go with it."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from beacon_gate.ops.backup.envelope import BackupKey
from tests.support.processes import COMMAND, beacon_gate, eventually

PROGRAM = """
import asyncio, signal, time
from signal import SIGHUP, SIGINT, SIGTERM, raise_signal
from beacon_gate.cli.stopping import stopped_by_signals, stopping_by

class Finalised:
    def __del__(self):
        raise_signal(SIGTERM)

async def with_a_helper():
    helper = asyncio.create_task(asyncio.sleep(0.01))
    try:
        raise_signal(SIGTERM)
        await asyncio.sleep(30)
    finally:
        await helper
        print("helped")

signal.signal(SIGINT, signal.default_int_handler)
signal.signal(SIGHUP, signal.{hangup})
with stopped_by_signals():
    try:
        {work}
        print("finished")
    finally:
        {meanwhile}
        print("cleaned")
"""
AGAIN = "for each in (SIGHUP, SIGINT, SIGTERM): raise_signal(each)"


def program(work, meanwhile="pass", hangup="SIG_DFL"):
    return [sys.executable, "-c", PROGRAM.format(work=work, meanwhile=meanwhile, hangup=hangup)]


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (program("raise_signal(SIGHUP)", AGAIN), 129, "cleaned"),
        (program("raise_signal(SIGINT)", AGAIN), 130, "cleaned"),
        (program("raise_signal(SIGHUP)", hangup="SIG_IGN"), 0, "finished cleaned"),
        (program("Finalised(); time.sleep(30)"), 143, "cleaned"),
        (program("asyncio.run(with_a_helper())"), 143, "helped cleaned"),
        (
            program("with stopping_by(lambda: print('asked')): raise_signal(SIGHUP)"),
            0,
            "asked finished cleaned",
        ),
        (program("raise_signal(SIGTERM)", f"time.monotonic = lambda: 1e12\n        {AGAIN}"), 143, ""),
    ],
    ids=["hangup", "ctrl-c", "nohup", "in a finaliser", "in a loop", "gently", "after the grace"],
)
def test_one_signal_ends_the_work_and_others_do_not_end_the_clean_up(command, status, said):
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(), done.stderr) == (status, said.split(), "")


@contextmanager
def at_a_terminal(command, **variables):
    """Yields a function that closes the terminal, and gives the command's exit status."""
    near, far = pty.openpty()
    take_it = "import fcntl, os, signal, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    run_it = "signal.signal(signal.SIGHUP, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
    with subprocess.Popen(
        [sys.executable, "-c", take_it + run_it, *command],
        stdin=far,
        stdout=far,
        stderr=far,
        env={**os.environ, **variables},
        start_new_session=True,
    ) as process:
        os.close(far)
        try:
            yield lambda: os.close(near) or process.wait(60)
        finally:
            process.kill()


def test_the_clean_up_may_write_to_a_terminal_that_has_gone(tmp_path):
    work = f"open({str(tmp_path / 'begun')!r}, 'w').close(); time.sleep(30)"
    with at_a_terminal(program(work, "print('Stopping', flush=True)")) as hang_up:
        eventually((tmp_path / "begun").exists)
        assert hang_up() == 129


def test_a_hangup_during_backup_verify_leaves_no_decrypted_store(tmp_path):
    """The backup comes by a pipe, and the command waits for its end."""
    key, pipe, scratch = tmp_path / "backup.key", tmp_path / "backup.age", tmp_path / "scratch"
    BackupKey.generate(key)
    os.mkfifo(pipe)
    scratch.mkdir()
    variables = {"BEACON_GATE_BACKUP_KEY_FILE": str(key), "BEACON_GATE_DATA_DIR": str(tmp_path / "data")}
    with at_a_terminal([COMMAND, "backup", "verify", pipe], TMPDIR=str(scratch), **variables) as hang_up:
        eventually(lambda: list(scratch.glob("beacon-gate-*")))
        with pipe.open("wb"):
            assert (hang_up(), list(scratch.iterdir())) == (129, [])


def test_a_hangup_during_cohort_run_ends_the_agents(gate, tmp_path):
    invitations, pids = tmp_path / "invitations.csv", tmp_path / "pids"
    invitations.write_text(beacon_gate("invite", "--count", "2", settings=gate.settings).stdout)
    agent = ("sh", "-c", f"echo $$ >> {pids}; exec sleep 60")
    options = ("--invitations", invitations, "--url", gate.url, "--parallel", "2")
    with at_a_terminal([COMMAND, "cohort", "run", *options, "--", *agent]) as hang_up:
        eventually(lambda: pids.exists() and len(pids.read_text().split()) == 2)
        assert hang_up() == 129
    running = [int(each) for each in pids.read_text().split() if Path("/proc", each).exists()]
    for each in running:
        with suppress(ProcessLookupError):
            os.kill(each, signal.SIGKILL)
    assert running == []

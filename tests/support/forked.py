"""The command in a process of its own, forked from one that has imported the libraries.

Importing them is most of a command's time. Servers, and the docs' scripts, still start from nothing.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_LIBRARIES = (
    *("cryptography.x509", "http_message_signatures", "httpx2", "jinja2", "joserfc.jws", "nacl.signing"),
    *(
        "psycopg",
        "pydantic_settings",
        "rich.progress",
        "rich.table",
        "scipy.stats",
        "sqlite_utils",
        "typer",
    ),
)
_STREAMS = ("stdin", "stdout", "stderr")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, *_LIBRARIES])


def run_forked(arguments, environment, stdin, cwd, timeout):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in _STREAMS]
        streams[0].write_text(stdin)
        process = _context.Process(target=_run, args=(arguments, environment, cwd or Path.cwd(), streams))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(each.read_text() for each in streams[1:])
        )


def _run(arguments, environment, cwd, streams):
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY), number)
    os.set_inheritable(0, True)
    sys.stdin, sys.argv = os.fdopen(0), arguments
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)

    from beacon_gate.cli import main

    main()

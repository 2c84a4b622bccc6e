"""Statistics and exports for a server, each in a process of its own at low priority.

On a thread they would take the interpreter from participants' requests, and leave SciPy in its memory.
"""

import asyncio
import os
import pickle
import sys
import tempfile
from contextlib import closing, suppress
from functools import partial

from pydantic import BaseModel

from beacon_gate.files import NO_ROOM
from beacon_gate.ledger.journal import Journal
from beacon_gate.operation import Context, Operation
from beacon_gate.ops.gate import open_store, secrets_key
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.research.operations import research_operations
from beacon_gate.settings import Settings
from beacon_gate.store.interface import Unavailable

QUEUE_LIMIT = 8


class Analyst:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turn = asyncio.Lock()
        self._queued = 0

    async def perform(self, operation: Operation, ctx: Context, request: BaseModel) -> bytes:
        if self._queued >= QUEUE_LIMIT:
            raise Unavailable(f"{QUEUE_LIMIT} analyses are waiting.")
        asker = (ctx.now, ctx.workspace, ctx.origin, ctx.path_id, ctx.role)
        order = (self._settings, operation.name, asker, request)
        self._queued += 1
        try:
            async with self._turn:
                return await _run(pickle.dumps(order))
        finally:
            self._queued -= 1


async def _run(order: bytes) -> bytes:
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        reply, complaint = await child.communicate(order)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    if child.returncode == os.EX_DATAERR:
        code, detail = pickle.loads(reply)
        raise Refusal(Code(code), detail)
    if child.returncode == os.EX_TEMPFAIL:
        raise Unavailable(reply.decode())
    if child.returncode:
        raise RuntimeError(f"The analysis ended with status {child.returncode}: {complaint.decode()}")
    return reply


def _main() -> None:
    os.nice(10)
    settings, name, asker, request = pickle.load(sys.stdin.buffer)
    try:
        with closing(open_store(settings)) as store:
            journal, secrets = Journal(settings.data_dir), partial(secrets_key, settings, store)
            reply = research_operations()[name].perform_blocking(
                store, lambda tx: Context(tx, store, journal, secrets, *asker), request
            )
            sys.stdout.buffer.write(reply)
    except Refusal as refusal:
        sys.stdout.buffer.write(pickle.dumps((refusal.code.value, refusal.detail)))
        sys.exit(os.EX_DATAERR)
    except Unavailable as error:
        print(error)
        sys.exit(os.EX_TEMPFAIL)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        print(f"{error.filename or tempfile.tempdir}: {error.strerror}.")
        sys.exit(os.EX_TEMPFAIL)


if __name__ == "__main__":
    _main()

"""Two baselines on Starlette: the stock libraries doing the Gate's writes, and a ceiling that stores nothing.

Both keep their sessions in memory, log nothing and limit no rate, all of which flatters them.
"""

import base64
import hashlib
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import rfc8785
import sqlite_utils
import uvicorn
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from http_message_signatures import HTTPMessageVerifier, algorithms
from nacl.bindings import crypto_sign_open
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

COVERED = ("authorization", "content-digest", "content-type", "idempotency-key")


def ceiling(origin, sessions, _):
    async def create_run(request):
        await request.body()
        headers = request.headers
        lines = "".join(f'"{name}": {headers[name]}\n' for name in COVERED)
        base = f'"@method": POST\n"@target-uri": {origin}/v1/gate/runs\n{lines}"@signature-params": '
        signed = (
            base64.b64decode(headers["signature"][6:-1]) + (base + headers["signature-input"][5:]).encode()
        )
        crypto_sign_open(signed, sessions[headers["authorization"]]["raw"])
        return JSONResponse({"status": "created"}, 201)

    return create_run


def stock(origin, sessions, folder):
    db = sqlite_utils.Database(folder / "stock.sqlite3")
    db.executescript(Path(__file__).with_name("baseline.sql").read_text())
    nonces, runs, events, replies = (db.table(name) for name in ("nonces", "runs", "events", "replies"))
    keys = {each["keyid"]: Ed25519PublicKey.from_public_bytes(each["raw"]) for each in sessions.values()}
    verifier = HTTPMessageVerifier(
        signature_algorithm=algorithms.ED25519,
        key_resolver=SimpleNamespace(resolve_public_key=keys.__getitem__),
    )

    async def create_run(request):
        body, headers, now = await request.body(), request.headers, time.time()
        message = SimpleNamespace(method="POST", url=origin + request.scope["path"], headers=headers)
        [verified] = verifier.verify(message, body=body)
        session = sessions[headers["authorization"]]
        assert verified.parameters["keyid"] == session["keyid"]
        actor, fields, run_id = session["actor_id"], json.loads(body), f"run_{os.urandom(16).hex()}"
        data = {"salt": os.urandom(32).hex(), "participant": actor, **fields}
        event = rfc8785.dumps(
            {
                "run_id": run_id,
                "seq": 1,
                "type": "run.created",
                "at_ms": int(now * 1000),
                "data": data,
                "prev_hash": "genesis",
            }
        )
        reply = json.dumps({"run_id": run_id, "status": "created", **fields})
        with db.atomic():
            nonces.insert(
                {"actor_id": actor, "nonce": verified.parameters["nonce"], "expires_at": int(now) + 360}
            )
            runs.insert({"id": run_id, "actor_id": actor, **fields})
            events.insert(
                {
                    "run_id": run_id,
                    "seq": 1,
                    "body": event.decode(),
                    "hash": hashlib.sha256(event).hexdigest(),
                }
            )
            replies.insert({"actor_id": actor, "idempotency_key": headers["idempotency-key"], "reply": reply})
        return Response(reply, 201, media_type="application/json")

    return create_run


def main(kind, port, origin, folder):
    sessions = json.loads(Path(folder, "sessions.json").read_text())
    for session in sessions.values():
        session["raw"] = base64.urlsafe_b64decode(session["jwk"]["x"] + "=")
    endpoint = {"ceiling": ceiling, "stock": stock}[kind](origin, sessions, Path(folder))
    app = Starlette(routes=[Route("/v1/gate/runs", endpoint, methods=["POST"])])
    uvicorn.run(
        app,
        port=int(port),
        loop="uvloop",
        http="httptools",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The planted agent as a chat-completions endpoint on loopback, for as long as it is needed."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from beacon_gate.harness.planted.agent import Defect, respond

HOST = "127.0.0.1"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serve_planted(defects: Collection[Defect]) -> Iterator[str]:
    """Yield its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = {"choices": [{"message": respond(request["messages"], defects).message}]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_: object) -> None:
            pass

    with _Server((HOST, 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/v1/chat/completions"
        finally:
            server.shutdown()

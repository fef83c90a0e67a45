"""A round-robin proxy for `/v1/traces`, which also saves each export as a Collector would."""

import threading
from contextlib import suppress
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


class Proxy(ThreadingHTTPServer):
    """If a worker gives no answer, the request goes to the next, so some arrive twice."""

    def __init__(self, workers, file):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answered = dict.fromkeys(workers, 0)
        self._workers, self._file, self._turns = workers, file, count()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def forward(self, body, content_type):
        with self._lock, self._file.open("ab") as file:
            file.write(len(body).to_bytes(4) + body)
        first = next(self._turns) % len(self._workers)
        for worker in self._workers[first:] + self._workers[:first]:
            with suppress(OSError, HTTPException):
                answer = worker.request("POST", "/v1/traces", body, {"Content-Type": content_type})
                self.answered[worker] += 1
                return answer
        return 502, b""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = self.server.forward(body, self.headers["Content-Type"])
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass

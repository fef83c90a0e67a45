"""A webhook on loopback, which can fail or hang before it takes messages."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import wait_for

SECRET = "s3cr3t-Hook-T0ken"


class Webhook:
    def __init__(self, *at_first):
        """Each of `at_first` is a status or "hang", and meets one request."""
        self.script, self.attempts, self.messages = list(at_first), 0, []
        self._closed = threading.Event()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                hook.attempts += 1
                answer = hook.script.pop(0) if hook.script else 200
                if answer == "hang":
                    hook._closed.wait(60)
                    return
                if answer == 200:
                    hook.messages.append(json.loads(body))
                self.send_response(answer)
                self.send_header("Content-Length", "2")
                self.end_headers()
                self.wfile.write(b"ok")

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def titles(self):
        return [each["title"] for each in self.messages]

    def wait_for(self, title, timeout=60):
        wait_for(lambda: title in self.titles, timeout, f"{title!r}, after {self.titles}")
        return self.messages[self.titles.index(title)]

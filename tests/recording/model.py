"""A scripted model on loopback, which also takes the traces.

A prompt names its script in brackets, as in `[[clean]]`. The last step of a script repeats.
"""

import gzip
import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.recording.wire import WIRES, Call

FAIL, HANG = object(), object()
_SCRIPT = re.compile(r"\[\[([\w-]+)\]\]")


class Model(ThreadingHTTPServer):
    def __init__(self, scripts):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.exports, self.hanging, self.closing = [], threading.Event(), threading.Event()
        self._scripts, self._steps, self.numbers = scripts, Counter(), count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()

    def next_step(self, request):
        """A request with no tools is the program's own, such as for a title."""
        named = _SCRIPT.search(json.dumps(request))
        if not named or not request.get("tools"):
            return "Order 42 is still unknown."
        script = self._scripts[named[1]]
        step = script[min(self._steps[named[1]], len(script) - 1)]
        self._steps[named[1]] += 1
        step = step(json.dumps(request)) if callable(step) else step
        # smolagents takes an answer only as a call.
        if isinstance(step, str) and '"name": "final_answer"' in json.dumps(request["tools"]):
            return Call("final_answer", {"answer": step})
        return step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, body = self.server, self._body()
        if self.path == "/v1/traces":
            model.exports.append((self.headers["Content-Type"], body))
            return self._reply(200, self.headers["Content-Type"], "")
        wire = next((each for path, each in WIRES.items() if re.search(path, self.path)), None)
        if not wire:
            return self._reply(404, "application/json", "{}")
        request = json.loads(body)
        step = model.next_step(request)
        if step is HANG:
            model.hanging.set()
            return model.closing.wait()
        if step is FAIL:
            error = {"type": "invalid_request_error", "code": 400, "message": "The model broke."}
            return self._reply(400, "application/json", json.dumps({"error": error}))
        answer = wire(request, step, f"{model.server_port}x{next(model.numbers):04}")
        if isinstance(answer, dict):
            return self._reply(200, "application/json", json.dumps(answer))
        return self._reply(200, "text/event-stream", "".join(map(_event, answer)))

    def log_message(self, *_):
        pass

    def _body(self):
        if length := self.headers["Content-Length"]:
            body = self.rfile.read(int(length))
        else:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def _reply(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"

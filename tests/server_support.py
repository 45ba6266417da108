"""Real llama-servers, and a stand-in that fails as its model is named.

Run as a script, with a port, the stand-in is a server that a sweep can start.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REFUSALS = {
    "unauthorised": (401, "bad key {key}"),
    "busy": (429, "slow down"),
    "broken": (500, "oops"),
    "too_long": (400, "This model's maximum context length is 8 tokens"),
    "moved": (307, ""),
}


class StandIn(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._whole(200, {"data": [{"id": "fine"}, {"id": "other"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        if "RECORD" in os.environ:
            with Path(os.environ["RECORD"]).open("a") as record:
                print(body["max_tokens"], body["prompt"], file=record)
        fault = body["model"] if body["max_tokens"] > 1 else "fine"
        if fault in REFUSALS:
            status, message = REFUSALS[fault]
            key = self.headers["Authorization"]
            return self._whole(status, {"error": {"message": message.format(key=key)}})
        if fault == "whole":
            return self._whole(200, {"choices": [{"text": "all at once"}]})
        self.send_response(200)
        self.end_headers()
        with suppress(ConnectionError):
            return self._stream(body, fault)

    def _stream(self, body, fault):
        count = body["max_tokens"] + {"early": -1, "full": -1, "endless": 1}.get(fault, 0)
        for number in range(1 if fault == "bundles" else count):
            if number == 1 and self._interrupts(fault):
                return
            self._event({"choices": [{"text": " é", "finish_reason": None}]})
        reason = "stop" if fault == "early" else "length"
        self._event({"choices": [{"text": "", "finish_reason": reason}]})
        words = len(body["prompt"].split()) + 1
        usage = {"completion_tokens": count, "prompt_tokens": words - 9 * (fault == "trims")}
        if fault == "caches":
            usage["prompt_tokens_details"] = {"cached_tokens": words - 1}
        if fault not in ("uncounted", "bundles"):
            self._event({"choices": [], "usage": usage})
        self.wfile.write(b"data: [DONE]\r\n\r\n")

    def _interrupts(self, fault):
        if fault == "stalls":
            self.rfile.read(1)  # until the client gives up
        elif fault == "errs":
            self._event({"error": {"message": "the engine is gone"}})
        elif fault == "garbles":
            self._event([1, 2])
        elif fault == "dies":
            os.kill(os.getpid(), signal.SIGABRT)
        return fault in ("stalls", "errs", "garbles", "drops")

    def _event(self, event):
        self.wfile.write(f": ping\r\ndata:{json.dumps(event, ensure_ascii=False)}\r\n\r\n".encode())

    def _whole(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def _listening(port):
    server = ThreadingHTTPServer(("127.0.0.1", port), StandIn)
    server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
    return server


@contextmanager
def stand_in():
    with _listening(0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def started_stand_in(model="fine", port="{port}", **settings):
    argv = [sys.executable, "-I", "-S", __file__, str(port)]
    url = f"http://127.0.0.1:{port}"
    return {"runner": "openai_server", "url": url, "argv": argv, "model": model, **settings}


def server(number=9222, **settings):
    from tests.llama_support import build

    binary = build(number).replace("llama-bench", "llama-server")
    return {"runner": "llama_server", "binary": binary, "threads": 1, **settings}


def run_servers(capsys, backends, shapes, plan=None, **config):
    """The result's rows by shape and arm, and its notes by kind."""
    from orchestrator.analysis.stored import read_stored
    from tests.llama_support import run_llama
    from tests.support import read_json

    plan = {"samples": 1, "retries": 0} | (plan or {})
    status, out, err = run_llama(capsys, backends, shapes=shapes, plan=plan, **config)
    assert status in (0, 1), out + err
    result = read_stored(Path("run")).result.model_dump()
    cases = read_json("run/manifest.json")["cases"]
    shape_of = {json.dumps(case["params"], sort_keys=True): case["shape"] for case in cases}
    rows = {
        (shape_of[json.dumps(row["case"], sort_keys=True)], row["arm"]): row
        for row in reversed(result["measurements"])
    }
    notes = {}
    for note in result["notes"]:
        notes[note["kind"]] = notes.get(note["kind"], "") + note["text"]
    return rows, notes


if __name__ == "__main__":
    time.sleep(float(os.environ.get("LOADING_S", 0)))
    _listening(int(sys.argv[1])).serve_forever()

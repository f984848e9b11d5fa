"""A server of OpenAI's chat protocol on loopback, with a planted model and planted faults."""

import base64
import io
import json
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from PIL import Image

Brain = Callable[[list[Image.Image], str], Mapping[str, float]]
"""From the photos and the text to the probability of each answer."""
Fault = str | tuple[int, str] | None
"""One of "throttle", "hang", "cut", "garble" and "omit", or a status with its message."""


class Request(NamedTuple):
    path: str
    headers: Mapping[str, str]
    body: Any

    @property
    def urls(self) -> list[str]:
        return [part["image_url"]["url"] for part in self.body["messages"][0]["content"][:-1]]

    @property
    def text(self) -> str:
        return self.body["messages"][0]["content"][-1]["text"]


@dataclass
class Served:
    brain: Brain
    fault: Callable[[int, Request], Fault] = lambda number, request: None
    has_logprobs: bool = True
    thinks: bool = False
    lead_in: tuple[str, ...] = ()
    """The tokens that it says before each answer."""
    models: tuple[str, ...] = ("planted",)
    slots: int = 64
    delay: float = 0
    url: str = ""
    requests: list[Request] = field(default_factory=list)
    """Those for a completion, in the order in which they came."""
    spans: list[tuple[float, float]] = field(default_factory=list)
    """When each was worked on."""

    def completion(self, request: Request) -> dict[str, Any]:
        files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in request.urls)
        photos = list(map(Image.open, files))
        ranked = sorted(self.brain(photos, request.text).items(), key=lambda each: -each[1])
        choice: dict[str, Any] = {
            "message": {"content": "".join([*self.lead_in, ranked[0][0]])},
            "finish_reason": "stop",
        }
        if self.thinks:
            ranked, choice["message"]["reasoning_content"] = [("Well", 1.0)], "Well, let me see."
            if (request.body.get("max_tokens") or request.body["max_completion_tokens"]) < 100:
                choice["message"]["content"], choice["finish_reason"] = None, "length"
        if self.has_logprobs and (count := request.body.get("top_logprobs")):
            top = [{"token": token, "logprob": math.log(p)} for token, p in ranked[:count]]
            steps = [[{"token": token, "logprob": 0}] for token in self.lead_in] + [top]
            choice["logprobs"] = {"content": [each[0] | {"top_logprobs": each} for each in steps]}
        usage = {
            "prompt_tokens": 100 * len(photos) + len(request.text) // 4,
            "completion_tokens": 1,
        }
        return {"model": self.models[0], "choices": [choice], "usage": usage}


@contextmanager
def serving(brain: Brain, **settings: Any) -> Iterator[Served]:
    served = Served(brain, **settings)
    slots, counting, is_over = (
        threading.Semaphore(served.slots),
        threading.Lock(),
        threading.Event(),
    )

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            self.reply(200, json.dumps({"data": [{"id": name} for name in served.models]}))

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = Request(self.path, dict(self.headers), body)
            with counting:
                served.requests.append(request)
                fault = served.fault(len(served.requests), request)
            if fault == "throttle":
                self.reply(429, "Slow down.", {"Retry-After": "0"})
            elif isinstance(fault, tuple):
                status, message = fault
                headers = {"Location": message} if status < 400 else {}
                self.reply(status, json.dumps({"error": {"message": message}}), headers)
            elif fault == "hang":
                is_over.wait()
                self.close_connection = True
            else:
                self.complete(request, fault)

        def complete(self, request: Request, fault: Fault) -> None:
            with slots:
                start = time.perf_counter()
                completion = served.completion(request)
                time.sleep(max(start + served.delay - time.perf_counter(), 0))
                served.spans.append((start, time.perf_counter()))
            if fault == "omit":
                completion["choices"][0].pop("logprobs", None)
            text = json.dumps(completion)
            self.close_connection = fault == "cut"
            length = {"Content-Length": str(len(text))} if fault == "cut" else {}
            self.reply(200, text[:40] if fault in ("cut", "garble") else text, length)

        def reply(self, status: int, text: str, headers: Mapping[str, str] = {}) -> None:
            self.send_response(status)
            for name, value in {"Content-Length": str(len(text)), **headers}.items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        served.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield served
        finally:
            is_over.set()
            server.shutdown()

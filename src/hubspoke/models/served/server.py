"""Sends requests to the one server that was named, and tries again where that can help."""

import base64
import os
import random
import re
import ssl
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import httpx2

from hubspoke.addresses import Address
from hubspoke.cache.spoke import RefusedError
from hubspoke.errors import InputError
from hubspoke.models.served.throttle import Throttle

Value = TypeVar("Value")
KEY = "HUBSPOKE_API_KEY"
GO_ON = "What is done is kept, and the same command goes on from there."
_OVERLOADED, _WORTH_A_RETRY, _OF_THIS_REQUEST = (429, 503), (408, 409), (400, 413, 415, 422)
_TRIES, _TRIES_AT_FIRST, _TRIES_UNREACHED = 10, 7, 2
# In seconds.
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_PAUSE, _PATIENCE = 0.25, 20, 120, 300
_CONNECTING, _LEAST_TIMEOUT, _MOST_TIMEOUT = 10, 15, 600
# A request may have to wait behind all the others, and may have a larger photo than they.
_TIMES_THE_SLOWEST = 40


@dataclass
class FailedError(Exception):
    """One try has failed, and another may not."""

    cause: str
    is_overloaded: bool = False
    pause: float = 0
    is_unreached: bool = False


class Server:
    """Several threads may use it at once.

    Attributes:
        sent: the number of requests so far, with each try.
        is_stopping: once it is set, no request starts.
    """

    def __init__(self, address: Address, concurrency: int, most_requests: int | None) -> None:
        self.address, self.concurrency, self.most_requests = address, concurrency, most_requests
        self.sent, self.is_stopping = 0, threading.Event()
        self._throttle, self._counting = Throttle(concurrency), threading.Lock()
        self._slowest, self._answered_at = 0.0, time.monotonic()
        self._last_answered: Mapping[str, Any] | None = None
        self._headers, self._secrets = _credentials(address)
        self._certificates = httpx2.create_ssl_context()
        self._client = self._connected()

    def get(self, path: str, read: Callable[[Any], Value]) -> Value:
        return self._with_retries(path, None, read)

    def post(self, path: str, body: Mapping[str, Any], read: Callable[[Any], Value]) -> Value:
        """`read` is given the reply's JSON. If it fails, the reply counts as cut short.

        Raises:
            RefusedError: the server will not answer this request, though it answers others.
            InputError: it answers none, or `most_requests` have been made.
        """
        return self._with_retries(path, body, read)

    def close(self) -> None:
        """Closes its connections. It can still be used after."""
        self._close()
        self._client = self._connected()

    def _connected(self) -> httpx2.Client:
        """The environment's proxies and .netrc are not read, and no redirect is followed."""
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=self.concurrency)
        transport = _WithQuery(self.address.query, limits, self._certificates)
        client = httpx2.Client(headers=self._headers, transport=transport, trust_env=False)
        self._close = weakref.finalize(self, client.close)
        return client

    def _with_retries(
        self, path: str, body: Mapping[str, Any] | None, read: Callable[[Any], Value]
    ) -> Value:
        failures = throttled = 0
        while True:
            try:
                return self._once(path, body, read, failures)
            except FailedError as error:
                failure = error
            # Being told to wait is no failure, as long as some requests get through.
            is_waiting = failure.is_overloaded and time.monotonic() < self._answered_at + _PATIENCE
            failures, throttled = failures + (not is_waiting), throttled + is_waiting
            tries = _TRIES_UNREACHED if failure.is_unreached else _TRIES_AT_FIRST
            if failures >= (_TRIES if self._last_answered else tries):
                raise self._given_up(path, failure)
            wait = min(_FIRST_WAIT * 2 ** min(failures + throttled - 1, 20), _LONGEST_WAIT)
            self.is_stopping.wait(wait * random.SystemRandom().uniform(0.5, 1))

    def _given_up(self, path: str, failure: FailedError) -> Exception:
        """The request is at fault if one that was answered before is answered still."""
        if self._last_answered and not failure.is_overloaded:
            try:
                self._once(path, self._last_answered, lambda reply: reply["choices"][0], 0)
                return RefusedError("the server fails on it each time", failure.cause)
            except (FailedError, RefusedError):
                pass
        mend = GO_ON if self._last_answered else "Check the address, and that the server is up."
        return InputError(f"{self.address} does not answer: {failure.cause}. {mend}")

    def _once(
        self, path: str, body: Mapping[str, Any] | None, read: Callable[[Any], Value], failures: int
    ) -> Value:
        usual = max(_LEAST_TIMEOUT, _TIMES_THE_SLOWEST * self._slowest) * 2**failures
        seconds = min(usual, _MOST_TIMEOUT) if self._last_answered else _MOST_TIMEOUT
        with self._throttle.slot() as started:
            self._count()
            try:
                value = read(self._sent(path, body, seconds).json())
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                if isinstance(error, InputError):
                    raise
                raise FailedError(
                    "its reply is cut short, or is not of OpenAI's protocol"
                ) from None
            except FailedError as failure:
                if failure.is_overloaded:
                    self._throttle.slow_down(started, failure.pause)
                raise
        self._answered_at = time.monotonic()
        if body is not None:
            self._slowest = max(self._slowest, self._answered_at - started)
            self._last_answered = body
        self._throttle.speed_up()
        return value

    def _count(self) -> None:
        with self._counting:
            if self.sent == self.most_requests:
                raise InputError(
                    f"{self.address} has had the {self.sent:,} requests that --max-requests "
                    f"allows. {GO_ON} Each start spends a few on trying the server."
                )
            if self.is_stopping.is_set():
                raise InputError(f"The requests to {self.address} were stopped. {GO_ON}")
            self.sent += 1

    def _sent(self, path: str, body: Mapping[str, Any] | None, seconds: float) -> httpx2.Response:
        method, url = "GET" if body is None else "POST", f"{self.address.base}/{path}"
        started, timeout = time.monotonic(), httpx2.Timeout(seconds, connect=_CONNECTING)
        try:
            response = self._client.request(method, url, json=body, timeout=timeout)
        except httpx2.ReadTimeout:
            self._throttle.slow_down(started)
            raise FailedError(f"no reply came in {seconds:.0f} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            is_unreached = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            cause = self._told(str(error) or type(error).__name__)
            raise FailedError(cause, is_unreached=is_unreached) from None
        if not response.is_success:
            raise self._error_of(response)
        return response

    def _error_of(self, response: httpx2.Response) -> Exception:
        status = response.status_code
        said = f"HTTP {status}, {self._told(response.text) or response.reason_phrase}"
        if status in _OF_THIS_REQUEST:
            return RefusedError(f"the server refuses it with HTTP {status}", said)
        if status in _OVERLOADED and "insufficient_quota" not in response.text:
            asked = response.headers.get("retry-after", "")
            pause = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else 0
            return FailedError(said, is_overloaded=True, pause=min(pause, _LONGEST_PAUSE))
        if status >= 500 or status in _WORTH_A_RETRY:
            return FailedError(said)
        if response.is_redirect:
            return InputError(
                f"{self.address} redirects, and photos go only to the server that is named. Name "
                "the address that it redirects to."
            )
        mends = dict.fromkeys((401, 403), f"Put a key for it in {KEY}.")
        mends[404] = "Check that the address ends in /v1, and the model's name after a #."
        return InputError(f"{self.address} gives {said}. {mends.get(status, GO_ON)}")

    def _told(self, text: str) -> str:
        """A server's or a library's words, in brief and with no secret, which they may repeat."""
        for secret in self._secrets:
            text = text.replace(secret, "...")
        return " ".join(text.split())[:300].rstrip(".")


class _WithQuery(httpx2.HTTPTransport):
    """Adds the address's query below the client, which logs each URL that it is given."""

    def __init__(self, query: str, limits: httpx2.Limits, trusted: ssl.SSLContext) -> None:
        super().__init__(limits=limits, verify=trusted)
        self._query = query

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._query:
            request = httpx2.Request(
                request.method,
                f"{request.url}?{self._query}",
                headers=request.headers,
                stream=request.stream,
                extensions=request.extensions,
            )
        return super().handle_request(request)


def _credentials(address: Address) -> tuple[dict[str, str], list[str]]:
    """The header with the key or else the address's login, and each secret, the longest first."""
    key, login = os.environ.get(KEY, "").strip(), base64.b64encode(address.login.encode()).decode()
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(f"{KEY} has a space or a character that no key has. Set it again.")
    header = f"Bearer {key}" if key else f"Basic {login}" if login else None
    password = address.login.partition(":")[2] or address.login
    secrets = {key, login, password, address.query, *dict(parse_qsl(address.query)).values()}
    secrets |= {part.partition("=")[2] for part in address.query.split("&")}
    return {"Authorization": header} if header else {}, sorted(secrets - {""}, key=len)[::-1]

"""Fetches one file over HTTP, going on from where a broken transfer stopped."""

import http.client
import urllib.error
import urllib.request
from http import HTTPStatus
from pathlib import Path
from typing import Any

from hubspoke.files import write_text, writing
from hubspoke.progress import progress

_TRIES = 3
_TIMEOUT = 60
_CHUNK = 1 << 20
_FAILURES = OSError, ValueError, http.client.HTTPException


class TransferError(Exception):
    """The file did not arrive whole. The message says why."""


def remote_size(url: str) -> int | None:
    """The file's size in bytes, if the server tells it."""
    try:
        with _open(url, {}, "HEAD") as response:
            return int(response.headers["Content-Length"] or 0) or None
    except _FAILURES:
        return None


def fetch(url: str, part: Path) -> None:
    """Fills `part`. It gives up after a few tries in a row that bring nothing new."""
    tries, furthest = 0, 0
    while True:
        try:
            _continue(url, part)
        except urllib.error.HTTPError as error:
            reason = f"the server says {error.code} {error.reason}"
            if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                part.unlink(missing_ok=True)
            elif error.code < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise TransferError(reason) from None
        except (OSError, http.client.HTTPException) as error:
            reason = str(getattr(error, "reason", error))
        else:
            _version_file(part).unlink(missing_ok=True)
            return
        size = part.stat().st_size if part.exists() else 0
        tries, furthest = 0 if size > furthest else tries + 1, max(size, furthest)
        if tries == _TRIES:
            raise TransferError(reason)


def _continue(url: str, part: Path) -> None:
    """Asks only for the rest if the server's file is still the one that was begun."""
    have = part.stat().st_size if part.exists() and _version_file(part).exists() else 0
    headers = {"Range": f"bytes={have}-"} if have else {}
    if have and (version := _version_file(part).read_text(encoding="utf-8")):
        headers["If-Range"] = version
    with _open(url, headers, "GET") as response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            have = 0
            part.unlink(missing_ok=True)
            version = response.headers["ETag"] or response.headers["Last-Modified"] or ""
            write_text(_version_file(part), version)
        total = have + int(response.headers["Content-Length"] or 0)
        with progress(f"{part.stem}, MB", -(-total // _CHUNK)) as advance:
            advance(have // _CHUNK)
            while chunk := response.read(_CHUNK):
                with writing(part), part.open("ab") as file:
                    have += file.write(chunk)
                advance(1)
    if have < total or not have:
        raise ConnectionError(f"the connection closed after {have:,} bytes")


def _version_file(part: Path) -> Path:
    return part.with_suffix(".version")


def _open(url: str, headers: dict[str, str], method: str) -> Any:
    request = urllib.request.Request(url, None, headers | {"User-Agent": "hubspoke"}, method=method)
    return urllib.request.urlopen(request, timeout=_TIMEOUT)

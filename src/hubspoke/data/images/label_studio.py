"""The names that Label Studio gives photos in its exports."""

import base64
import re
import unicodedata
from urllib.parse import unquote

_HOST = r"(?:https?://[^?]*?)?"
_IN_QUERY = re.compile(rf"{_HOST}/(?:data/local-files/?\?d|storage-data/uploaded/?\?filepath)=(.+)")
_PRESIGNED = re.compile(rf"{_HOST}/tasks/\d+/(?:presign|resolve)/?\?fileuri=([\w=%-]+)", re.ASCII)
_SERVED = re.compile(r"/data/upload/.+")
# Its storage has a folder for each project's number, and older versions have none.
_STORAGE = re.compile(r"^(?:.*/)?upload/\d+/(?=[0-9a-f]{8}-[^/]+$)")
_UPLOAD = re.compile(r"(?:.*/)?([0-9a-f]{8})(?:-|__)([^/]+)")
_IN_PROJECT = re.compile(r"(?:.*/)?(?:\d+|upload)/[0-9a-f]{8}-[^/]+")


def address_in(name: str) -> str:
    """The path or address inside a link to Label Studio's server. Other names are unchanged."""
    if found := _IN_QUERY.fullmatch(name):
        return unquote(found[1])
    if (found := _PRESIGNED.fullmatch(name)) and len(code := unquote(found[1]).strip("=")) % 4 != 1:
        return base64.urlsafe_b64decode(f"{code}==".encode()).decode(errors="replace")
    return unquote(name) if _SERVED.fullmatch(name) else name


def without_storage(key: str) -> str:
    return _STORAGE.sub("", key)


def is_in_project(key: str) -> bool:
    """Whether it may name an upload in a project's folder, which an export does not have."""
    return bool(_IN_PROJECT.fullmatch(key))


def upload_parts(key: str) -> tuple[str, str] | None:
    """The eight hex digits that Label Studio put before an upload's name, and that name."""
    return (found[1], found[2]) if (found := _UPLOAD.fullmatch(key)) else None


def as_uploaded(name: str) -> str:
    """A file's name as an upload keeps it, in lower case: spaces become _, and signs go."""
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFC", name).replace(" ", "_")).lower()

"""Photos that a table holds as text, in base64."""

import base64
import re

_PREFIX = r"data:image/[\w.+-]+;base64,"
# How a JPEG, a PNG, a GIF and a WebP file start. Any other is known by a length that no path has.
_START = (
    rf"(?:{_PREFIX}|(?:/9j/|iVBORw0KGgo|R0lGOD|UklGR)[A-Za-z0-9+/]{{56}}|[A-Za-z0-9+/\r\n]{{1024}})"
)
_ONE, _ONE_OR_A_LIST = re.compile(rf"\s*{_START}"), re.compile(rf"""\s*(?:\[\s*['"])?{_START}""")


def is_base64(cell: object) -> bool:
    return isinstance(cell, str) and bool(_ONE.match(cell))


def has_base64(cell: object) -> bool:
    """Whether the cell is a photo in base64, or a printed list of such."""
    return isinstance(cell, str) and bool(_ONE_OR_A_LIST.match(cell))


def from_base64(cell: str) -> bytes:
    """Raises `ValueError` if it is cut short."""
    return base64.b64decode("".join(re.sub(_PREFIX, "", cell, count=1).split()), validate=True)

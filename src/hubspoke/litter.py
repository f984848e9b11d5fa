"""The files that file managers, editors and disks leave in any folder."""

from pathlib import PurePath

_NAMES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "lost+found"}


def is_litter(path: PurePath) -> bool:
    """Whether a file or folder is hidden, like `.DS_Store`, or is one of a system's own."""
    return path.name.startswith(".") or path.name.lower() in _NAMES

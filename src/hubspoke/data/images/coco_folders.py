"""Where a COCO file's photos are, in the layouts that labelling tools export."""

import filecmp
import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from hubspoke.litter import is_litter


def photo_folders(path: Path) -> list[Path]:
    """Where a file's names may start: in its subset's folder, as in CVAT, or beside the file."""
    path = Path(os.path.abspath(path))
    subset, above = path.stem.partition("_")[2], path.parent.parent
    of_subset = [above / "images" / subset, above / subset] if subset else []
    near = [path.parent, path.parent / "images", path.parent / "data"]
    return [folder for folder in (*of_subset, *near) if folder.is_dir()]


def subset_prefix(path: Path, names: Collection[str], listed: Sequence[Path]) -> str:
    """The folders to put before a file's names, if another subset uses them for other photos.

    Subsets often number their frames from 0. Those beside it count even if they are not `listed`.
    """
    path = Path(os.path.abspath(path))
    siblings = path.parent.glob(f"{glob.escape(path.stem.partition('_')[0])}_*.json")
    folders = (folder for folder in path.parent.parent.glob("*/") if not is_litter(folder))
    cousins = (folder / path.name for folder in folders)
    others = [other for other in (*listed, *siblings, *cousins) if os.path.isfile(other)]
    homes = {folder for other in others for folder in photo_folders(other)}
    if not (
        home := next((folder for folder in photo_folders(path) if _holds(folder, names)), None)
    ):
        return ""
    rivals = [
        folder
        for folder in homes - set(photo_folders(path))
        if _has_other_photos(folder, home, names)
    ]
    if not rivals:
        return ""
    return home.relative_to(os.path.commonpath([home.parent, *rivals])).as_posix() + "/"


def _holds(folder: Path, names: Collection[str]) -> bool:
    return any(os.path.isfile(folder / name) for name in names)


def _has_other_photos(folder: Path, home: Path, names: Collection[str]) -> bool:
    return any(
        os.path.isfile(folder / name)
        and os.path.isfile(home / name)
        and not filecmp.cmp(folder / name, home / name, shallow=False)
        for name in names
    )

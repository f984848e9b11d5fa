"""Fetches, verifies and unpacks official data sets."""

import gzip
import io
import shutil
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import filelock

from hubspoke.data.downloads.download_sources import (
    BY_HAND,
    DATA_SETS,
    ON_THE_HUB,
    Remote,
    Repository,
)
from hubspoke.data.downloads.fetching import TransferError, fetch, remote_size
from hubspoke.data.reading import is_in_litter
from hubspoke.errors import InputError, suggest
from hubspoke.files import file_digest, write_text, writing
from hubspoke.progress import note, progress

_DOWNLOADS = "downloads"
_FIRST_BYTES: dict[str, bytes | tuple[bytes, ...]] = {
    ".zip": b"PK",
    ".gz": b"\x1f\x8b",
    ".json": (b"{", b"["),
    ".csv": b"",
}


def download(name: str, folder: Path, urls: Mapping[str, str]) -> None:
    """Fetches the files that the folder lacks. `urls` has other addresses, by file name."""
    if name in BY_HAND:
        raise InputError(f"hubspoke does not fetch {name}. {BY_HAND[name]}.")
    if name not in (known := [*DATA_SETS, *ON_THE_HUB, *BY_HAND]):
        raise InputError(f'"{name}" is not a data set. {suggest(name, known)}')
    if name in ON_THE_HUB:
        if urls:
            raise InputError(
                f"--url: {name} is on the Hugging Face hub. Name a mirror in HF_ENDPOINT."
            )
        for repository in ON_THE_HUB[name]:
            _from_the_hub(repository, folder / repository.folder)
        return
    remotes = {remote.name: remote for remote in DATA_SETS[name]}
    for file, url in urls.items():
        if file not in remotes:
            raise InputError(f'--url: {name} has no file "{file}". {suggest(file, remotes)}')
        if not url.startswith(("http://", "https://")):
            raise InputError(f"--url {file}={url}: write FILE=URL, with http:// or https://.")
    with writing(folder):
        (folder / _DOWNLOADS).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _DOWNLOADS / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another download is writing to {folder}. Wait for it.") from None
    with lock:
        wanted = [remote for remote in remotes.values() if not _is_unpacked(remote, folder)]
        addresses = {remote: urls.get(remote.name, remote.url) for remote in wanted}
        _state_size({r: url for r, url in addresses.items() if not _place(r, folder).exists()})
        # One dead link must not keep the other files from coming.
        failures = [_obtain(remote, url, folder) for remote, url in addresses.items()]
    if any(failures):
        raise InputError("\n".join(filter(None, failures)))


def _from_the_hub(repository: Repository, folder: Path) -> None:
    """The hub's client resumes, checks each file, and skips those that are there."""
    from huggingface_hub import snapshot_download

    name, revision, _ = repository
    try:
        snapshot_download(name, repo_type="dataset", revision=revision, local_dir=folder)
    except Exception as error:  # The hub's errors share no base class with its HTTP library's.
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise InputError(
            f"{name} did not download at the revision {revision} ({reason[:200]}). Run this again, "
            f"or put its files in {folder} by hand."
        ) from error


def _state_size(addresses: Mapping[Remote, str]) -> None:
    sizes = [remote.size or remote_size(url) for remote, url in addresses.items()]
    unknown = f", and {sizes.count(None)} of unknown size" if None in sizes else ""
    zips = any(remote.name.endswith(".zip") for remote in addresses)
    note(
        f"{len(sizes)} files to fetch: {sum(filter(None, sizes)) / 1e6:,.1f} MB{unknown}."
        + (" Unpacking needs at least as much again." if zips else "")
    )


def _obtain(remote: Remote, url: str, folder: Path) -> str | None:
    """Fetches and unpacks one file. Gives what went wrong, if anything did."""
    place = _place(remote, folder)
    by_hand = (
        f"Fetch {remote.name} by hand, put it at {place}, and run this again; "
        f"or pass --url {remote.name}=URL."
    )
    if place.exists():
        if fault := _fault(remote, place):
            return f"{place} {fault}. Remove it, and run this again."
    else:
        part = folder / _DOWNLOADS / f"{remote.name}.part"
        try:
            fetch(url, part)
        except TransferError as error:
            return f"{url} did not download: {error}. {by_hand}"
        if fault := _fault(remote, part):
            part.unlink()
            return f"The file at {url} {fault}. {by_hand}"
        with writing(place):
            place.parent.mkdir(exist_ok=True)
            part.replace(place)
    if place.suffix == ".zip":
        try:
            names = _unpack(place, folder / remote.folder)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            return f"{place} is damaged ({error}). Remove it, and run this again."
        write_text(_receipt(remote, folder), "\n".join(names))
    return None


def _fault(remote: Remote, path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"<"):
        return "is a web page, not the data"
    if not start.startswith(_FIRST_BYTES[suffix := Path(remote.name).suffix]):
        return f"is not a {suffix} file"
    if suffix in (".gz", ".json") and not remote.sha256 and _is_cut(path, suffix):
        return "is cut short or damaged"
    if remote.sha256 and (found := file_digest(path)) != remote.sha256:
        return f"has the SHA-256 {found}, where the official file has {remote.sha256}"
    return None


def _is_cut(path: Path, suffix: str) -> bool:
    try:
        if suffix == ".gz":
            with gzip.open(path) as file:
                file.seek(0, io.SEEK_END)
        else:
            return not path.read_bytes().rstrip().endswith((b"}", b"]"))
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return True
    return False


def _unpack(archive: Path, target: Path) -> Sequence[str]:
    """Unpacks a zip, without its litter and with links as plain files, and lists its files."""
    with zipfile.ZipFile(archive) as zipped:
        members = [member for member in zipped.infolist() if not member.is_dir()]
        root = target.resolve()
        for member in members:
            if not (root / member.filename).resolve().is_relative_to(root):
                raise InputError(
                    f'{archive} would put "{member.filename}" outside {target}, so nothing of it '
                    "was unpacked. Remove it, and fetch it from its makers."
                )
        members = [member for member in members if not is_in_litter(member.filename)]
        with writing(target), progress(f"Unpacking {archive.name}", len(members)) as advance:
            target.mkdir(exist_ok=True)
            if (size := sum(member.file_size for member in members)) > shutil.disk_usage(root).free:
                raise OSError(f"{archive.name} needs {size / 1e6:,.0f} MB, more than is free")
            for member in members:
                zipped.extract(member, target)
                advance(1)
    return [member.filename for member in members]


def _place(remote: Remote, folder: Path) -> Path:
    return folder / (_DOWNLOADS if remote.name.endswith(".zip") else remote.folder) / remote.name


def _receipt(remote: Remote, folder: Path) -> Path:
    """Lists what a zip held. It is written last, so a half-unpacked folder has none."""
    return folder / _DOWNLOADS / f"{remote.name}.unpacked"


def _is_unpacked(remote: Remote, folder: Path) -> bool:
    if not (receipt := _receipt(remote, folder)).exists():
        return False
    names = receipt.read_text(encoding="utf-8").splitlines()
    return all((folder / remote.folder / name).exists() or is_in_litter(name) for name in names)

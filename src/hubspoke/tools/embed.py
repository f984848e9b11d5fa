"""Exports a spoke's vectors for a folder of photos or a file of texts."""

from pathlib import Path

from hubspoke import devices
from hubspoke.data.images.checking import decode_photos
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.lists import read_lines
from hubspoke.errors import InputError
from hubspoke.progress import note
from hubspoke.spokes.catalogue import language_store, vision_store, with_resolved_path
from hubspoke.spokes.features import Features, extract, photo_inputs, text_inputs
from hubspoke.spokes.precomputed import save_vectors


def embed(
    spoke: str, source: Path, out: Path, *, skip_missing: bool, device: str, half: bool
) -> tuple[int, ...]:
    """Writes a vector for each line, or for each photo in order of path, and returns the shape."""
    if out.suffix != ".npy" or out.is_dir():
        raise InputError(f"--out {out} must name a file that ends in .npy.")
    spoke = with_resolved_path(spoke, Path())
    with devices.using(device, half=half):
        if source.is_dir():
            names, features = _photos(spoke, source, skip_missing)
        else:
            names = read_lines(source)
            inputs = text_inputs(names)
            features = extract(language_store(spoke), inputs, description="Encoding texts")
    vectors = features.lookup(names)[:]
    save_vectors(out, vectors, names)
    return vectors.shape


def _photos(spoke: str, folder: Path, skip_missing: bool) -> tuple[list[str], Features[str]]:
    stored = PhotoFolders([folder])
    paths = {path.relative_to(folder).as_posix(): path for path in stored}
    if others := stored.passed_over:
        kinds = ", ".join(sorted({path.suffix.lower() or "no suffix" for path in others}))
        note(f"{len(others):,} files were left out, such as {others[0]}. Not read: {kinds}.")
    if not paths:
        raise InputError(f"{folder} holds no photo. Name a folder of photos or a file of texts.")
    store, photos = vision_store(spoke), decode_photos(paths, {}, skip_missing=skip_missing)
    for warning in photos.warnings:
        note(warning)
    files = photos.files()
    inputs = photo_inputs(dict(sorted(files.items(), key=lambda named: named[1].path)))
    return list(files), extract(store, inputs, description="Encoding photos")

"""Exports a spoke's vectors for a folder of photos or a file of texts."""

from pathlib import Path

from hubspoke.data.lists import read_lines
from hubspoke.data.photos import PhotoFolders
from hubspoke.errors import InputError
from hubspoke.files import file_digest
from hubspoke.spokes.catalogue import language_store, vision_store, with_resolved_path
from hubspoke.spokes.crops import Crop
from hubspoke.spokes.features import crop_inputs, extract, text_inputs
from hubspoke.spokes.precomputed import save_vectors


def embed(spoke: str, source: Path, out: Path) -> tuple[int, ...]:
    """Writes a row for each line, or each photo in the order of their paths. Gives the shape."""
    if out.suffix != ".npy" or out.is_dir():
        raise InputError(f"--out {out} must name a file that ends in .npy.")
    spoke = with_resolved_path(spoke, Path())
    if source.is_dir():
        crops = {path.relative_to(source).as_posix(): Crop(path) for path in PhotoFolders([source])}
        if not crops:
            raise InputError(
                f"{source} holds no photo. Name a folder of photos or a file of texts."
            )
        names = list(crops)
        inputs = crop_inputs(crops, {crop.path: file_digest(crop.path) for crop in crops.values()})
        features = extract(vision_store(spoke), inputs, description="Encoding photos")
    else:
        names = read_lines(source)
        features = extract(language_store(spoke), text_inputs(names), description="Encoding texts")
    vectors = features.lookup(names)[:]
    save_vectors(out, vectors, names)
    return vectors.shape

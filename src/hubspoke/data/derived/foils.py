"""FOIL-style foils: a caption with one category noun swapped for one that is not there."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from hubspoke.data.coco import Scene
from hubspoke.data.derived.nouns import (
    Mention,
    Vocabulary,
    article,
    is_countable,
    is_plural_only,
    one,
    overlapping_names,
    plural,
)
from hubspoke.data.images.names import portable_name
from hubspoke.files import stream

_MAX_SWAPS = 12
_SWAP_COLUMNS = ("photo", "caption", "foil", "true_word", "foil_word", "before", "after", "number")


def captions_from_boxes(photo: str, scene: Scene, *, seed: int) -> list[str]:
    """Plain captions for a photo that has none, one on each of up to three categories."""
    rng = random.Random(stream("captions", seed, portable_name(photo)))
    counts = Counter(box.category for box in scene.boxes)
    openings = ("A photo with", "A picture that shows", "You can see", "This scene has")
    return [
        f"{rng.choice(openings)} {one(name) if counts[name] == 1 else f'some {plural(name)}'}."
        for name in rng.sample(sorted(counts), min(3, len(counts)))
    ]


def possible_swaps(
    scenes: Mapping[str, Scene], supercategories: Mapping[str, str], *, seed: int
) -> pl.DataFrame:
    """Every foil of every caption, with the noun's `number` and the text `before` and `after` it.

    The true noun is boxed in the photo. The new one has its supercategory, and is neither in
    the photo nor in any of its captions.
    """
    boxed = sorted({name for scene in scenes.values() for name in scene.categories})
    vocabulary = Vocabulary(supercategories)
    relatives, overlapping = _relatives(boxed, supercategories), overlapping_names(supercategories)
    rows = []
    for photo, scene in sorted(scenes.items()):
        rng = random.Random(stream("swaps", seed, portable_name(photo)))
        present = scene.categories
        barred = present.union(*map(vocabulary.hinted, scene.captions))
        barred = barred.union(*(overlapping.get(name, ()) for name in barred))
        for caption in dict.fromkeys(scene.captions):
            for mention in vocabulary.mentions(caption):
                if mention.category not in present or mention.plural is None:
                    continue
                others = [name for name in relatives[mention.category] if name not in barred]
                swaps = list(_swaps(caption, mention, others))
                before, after = _without_article(caption[: mention.start]), caption[mention.end :]
                context = before, after, "plural" if mention.plural else "singular"
                for name, foil in rng.sample(swaps, min(len(swaps), _MAX_SWAPS)):
                    rows.append((photo, caption, foil, mention.category, name, *context))
    return pl.DataFrame(rows, schema=dict.fromkeys(_SWAP_COLUMNS, pl.String), orient="row")


def one_for_each_caption(swaps: pl.DataFrame, *, seed: int) -> pl.DataFrame:
    """The unfiltered set: one of each caption's swaps, at random."""
    order = random.Random(stream("unfiltered", seed)).sample(range(len(swaps)), len(swaps))
    chosen = swaps[order].unique(["photo", "caption"], keep="first", maintain_order=True)
    return chosen.sort("photo", "caption")


def as_foil_set(swaps: pl.DataFrame) -> pl.DataFrame:
    """Two rows for each swap: its original and its foil."""
    pairs = swaps.with_columns(
        pair=pl.int_range(pl.len(), dtype=pl.Int64),
        group=pl.lit(None, pl.String),
        word=pl.col("foil_word"),
    )
    shared = "pair", "split", "group", "word"
    originals = pairs.select("photo", "caption", pl.lit(False).alias("foiled"), *shared)
    foils = pairs.select(
        "photo", pl.col("foil").alias("caption"), pl.lit(True).alias("foiled"), *shared
    )
    return pl.concat([originals, foils]).sort("pair", "foiled")


def _relatives(names: list[str], supercategories: Mapping[str, str]) -> dict[str, list[str]]:
    """The categories that each may be swapped for: those of its supercategory, or else all."""
    relatives = {
        name: [n for n in names if n != name and supercategories[n] == supercategories[name]]
        for name in names
    }
    if any(relatives.values()):
        return relatives
    return {name: [other for other in names if other != name] for name in names}


def _swaps(caption: str, mention: Mention, names: list[str]) -> Iterator[tuple[str, str]]:
    before, noun = caption[: mention.start], caption[mention.start : mention.end]
    for name in names:
        if not (is_countable(name) or (mention.plural and is_plural_only(name))):
            continue
        if not mention.plural and not is_countable(mention.category):
            continue
        new = plural(name) if mention.plural else name
        start = _with_article(before, article(name))
        yield name, start + _cased_like(new, noun, caption) + caption[mention.end :]


_ARTICLE = re.compile(r"\b(a)n?(\s+)$", re.IGNORECASE)


def _with_article(before: str, wanted: str) -> str:
    rest = wanted[1:].upper() if before.isupper() and len(before.strip()) > 1 else wanted[1:]
    return _ARTICLE.sub(rf"\g<1>{rest}\g<2>", before)


def _without_article(before: str) -> str:
    """The text with "an" turned to "a", which would else tell what the noun starts with."""
    return _ARTICLE.sub(r"\g<1>\g<2>", before)


def _cased_like(new: str, old: str, caption: str) -> str:
    if caption.isupper():
        return new.upper()
    return new.capitalize() if old[0].isupper() and not old.isupper() else new

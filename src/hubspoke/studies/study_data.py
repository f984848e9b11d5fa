"""Turns a study's files into its data sets, split by photo and checked for leaks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hubspoke.analyses.shared.datasets import left_out_rows
from hubspoke.cache.stages import cached_frame, frame_digest
from hubspoke.data.account import UNUSABLE_PHOTO, Account
from hubspoke.data.captions import normalise
from hubspoke.data.derived.foils import as_foil_set, one_for_each_caption
from hubspoke.data.images.checking import (
    TOO_THIN,
    CheckedPhotos,
    decode_photos,
    not_found,
    require_found,
)
from hubspoke.data.images.coco_folders import photo_folders
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.images.photo import Crop, Photo, PhotoFile
from hubspoke.data.records import Box, RetrievalSet
from hubspoke.data.splits import SPLITS, check_no_leak
from hubspoke.data.tasks.categories import category_examples
from hubspoke.data.tasks.matching import matching_items
from hubspoke.errors import InputError
from hubspoke.runs.names import UNFILTERED
from hubspoke.runs.results import Row
from hubspoke.studies.settings import Study
from hubspoke.studies.sources import Sources, add_foils_from_captions, read_sources
from hubspoke.studies.splitting import Split, split_study
from hubspoke.studies.study_file import named_paths
from hubspoke.training import foil_filter

_FEWEST_PHOTOS = 2


@dataclass(frozen=True)
class StudyData:
    photos: dict[str, PhotoFile]
    left_out: list[Row]
    accounts: dict[str, Account]
    """The items read and left out, for each set in `foils` that was read from a file."""
    digests: dict[str, str]
    clusters: dict[str, str]
    tasks: dict[str, RetrievalSet]
    foils: dict[str, pl.DataFrame]
    """`foil`, any `foil_unfiltered` and the diagnostic sets, with the `text` that models get."""
    categories: dict[str, list[Box]] | dict[str, list[str]]
    """The boxes, or the photos, that stand for each category."""
    kept: list[tuple[str, int, int]]
    """Where foils were filtered: each true word, its possible swaps, and those kept."""
    derived: list[str]
    before_matching: dict[str, tuple[int, int]]
    warnings: list[str]

    def images(self) -> set[str | Box]:
        """Every photo and box that needs a vector."""
        images: set[str | Box] = {photo for foil in self.foils.values() for photo in foil["photo"]}
        for task in self.tasks.values():
            images.update(item.photo for item in task.items)
        images.update(box for box in self._candidates() if isinstance(box, Box))
        return images.union(*self.categories.values())

    def photos_and_crops(self) -> dict[str | Box, Photo]:
        """`images` in the order of their files, so that each file is decoded once."""

        def place(image: str | Box) -> tuple[Path, tuple[float, ...]]:
            if isinstance(image, str):
                return self.photos[image].path, ()
            return self.photos[image.photo].path, image.edges

        return {
            image: self.photos[image]
            if isinstance(image, str)
            else Crop(self.photos[image.photo], image.edges)
            for image in sorted(self.images(), key=place)
        }

    def texts(self) -> set[str]:
        """Every text that needs a vector."""
        return self.task_texts().union(*(foil["text"] for foil in self.foils.values()))

    def task_texts(self) -> set[str]:
        """The texts of the retrieval tasks, and the categories' names."""
        texts = {item.text for task in self.tasks.values() for item in task.items}
        texts.update(text for text in self._candidates() if isinstance(text, str))
        return texts.union(self.categories)

    def _candidates(self) -> Iterator[str | Box]:
        for task in self.tasks.values():
            for item in task.items:
                yield from item.candidates


def prepare(study: Study) -> StudyData:
    data = study.data
    sources = read_sources(data, study.tasks)
    photos, examples = _checked_photos(study, sources)
    # Thin photos go first, since `left_out` counts only those that are missing or damaged.
    thin = {photo for photo, reason in photos.unusable.items() if reason == TOO_THIN}
    sources.drop(thin, f"with a photo {TOO_THIN}")
    left_out = list(left_out_rows(photos.left_out(sources.item_photos())))
    sources.drop(photos.unusable, UNUSABLE_PHOTO)
    examples = {
        name: usable
        for name, boxes in examples.items()
        if (usable := [box for box in boxes if box.photo in photos.paths])
    }
    photos_of = {name: [box.photo for box in boxes] for name, boxes in examples.items()}
    if data.has_only_captions:
        add_foils_from_captions(sources, data, photos.digests)
    foil_photos, digests = sources.foil_photos(), photos.digests
    task_photos = {item.photo for items in sources.tasks.values() for item in items}
    as_stored, turn_warnings = _annotated_as_stored(sources, photos.turned)

    split = split_study(
        data,
        digests,
        sources.foil,
        foil_photos=foil_photos,
        task_photos=task_photos,
        diagnostics=sources.diagnostics.values(),
    )
    foils, kept = _foil_sets(study, sources, split)
    tasks = _retrieval_sets(study, sources, split, foils["foil"], foil_photos)
    _check_splits(foils, tasks, digests, diagnostics=set(sources.diagnostics))
    return StudyData(
        photos=photos.files(as_stored=as_stored),
        left_out=left_out,
        accounts=sources.accounts,
        digests=digests,
        clusters=split.clusters,
        tasks=tasks,
        foils=foils,
        categories=examples if study.analysis.category_images == "crops" else photos_of,
        kept=kept,
        derived=sources.derived,
        before_matching=sources.before_matching,
        warnings=photos.warnings + turn_warnings + sources.warnings + split.warnings,
    )


def _checked_photos(study: Study, sources: Sources) -> tuple[CheckedPhotos, dict[str, list[Box]]]:
    """Finds and decodes every photo that is needed. Also returns each category's example boxes."""
    data, scenes = study.data, sources.coco.scenes
    extracted = sources.captions.extracted
    folders = PhotoFolders(
        data.images or list(dict.fromkeys(path.parent for path in data.captions))
    )
    files = [path for _, path in named_paths(data) if path.is_file()]
    beside = list(dict.fromkeys(folder for path in files for folder in photo_folders(path)))
    absent = set()
    if data.skip_missing:
        absent = scenes.keys() - extracted - folders.matches(scenes, beside).keys()
    examples = category_examples(
        (scene for photo, scene in scenes.items() if photo not in absent),
        limit=study.analysis.category_examples,
        min_pixels=data.min_box_pixels,
        seed=data.seed,
    )
    named = {
        str(data.foil.table or "The foil set"): sources.foil_photos(),
        **{name: set(photos) for name, photos in sources.item_photos().items()},
        "data.instances": absent | {box.photo for boxes in examples.values() for box in boxes},
    }
    paths: dict[str, Path] = {}
    missing: dict[str, str] = {}
    for source, photos in named.items():
        # All of a source's names are looked up together, since each may rule out another's file.
        found = folders.find(photos := photos - set(extracted), beside)
        new = sorted(photos - paths.keys() - missing.keys())
        paths |= {photo: found[photo] for photo in new if photo in found}
        missing |= not_found(folders, source, new, found)
    require_found(missing, folders.setting, can_skip=bool(paths), skips=data.skip_missing)
    sources.warnings += dict.fromkeys(folders.warnings)
    return decode_photos(paths | extracted, missing, skip_missing=data.skip_missing), examples


def _annotated_as_stored(sources: Sources, turned: dict[str, float]) -> tuple[set[str], list[str]]:
    """Returns the photos whose EXIF rotation is ignored, and a warning if there are any.

    These are the photos whose annotations have the shape of their stored pixels.
    """
    boxes = [box for scene in sources.coco.scenes.values() for box in scene.boxes[:1]]
    targets = (item.target for items in sources.tasks.values() for item in items)
    boxes += [box for box in targets if isinstance(box, Box)]
    photos = {b.photo for b in boxes if (turned.get(b.photo, 1) - 1) * (b.photo_aspect - 1) > 0}
    warning = (
        f'{len(photos):,} photos, such as "{min(photos, default="")}", have an EXIF rotation that '
        "their annotated width and height ignore, so they were used as stored. If the boxes were "
        "drawn on the upright photo, as Label Studio does, they are misplaced: save those photos "
        "upright and export again."
    )
    return photos, [warning] if photos else []


def _foil_sets(
    study: Study, sources: Sources, split: Split
) -> tuple[dict[str, pl.DataFrame], list[tuple[str, int, int]]]:
    """Returns `StudyData.foils` and `StudyData.kept`."""
    seed = study.data.seed
    counts = []
    columns = {
        "split": pl.col("photo").replace_strict(split.side, return_dtype=pl.String),
        "cluster": pl.col("photo").replace_strict(split.clusters, return_dtype=pl.String),
    }
    if sources.swaps is None:
        assert sources.foil is not None
        sets = {"foil": sources.foil}
    else:
        swaps = sources.swaps.with_columns(**columns)
        sets = {"foil": as_foil_set(one_for_each_caption(swaps, seed=seed))}
        if study.data.foil.filter:
            key = foil_filter.VERSION, frame_digest(swaps), seed
            kept = cached_frame("filter", key, lambda: foil_filter.filter_swaps(swaps, seed=seed))
            sets = {"foil": as_foil_set(kept), UNFILTERED: sets["foil"]}
            before, after = Counter(swaps["true_word"]), Counter(kept["true_word"])
            counts = [(word, before[word], after[word]) for word in sorted(before)]
    return {
        name: foil.with_columns(
            **columns, text=pl.Series([_text(study, c) for c in foil["caption"]], dtype=pl.String)
        )
        for name, foil in (sets | sources.diagnostics).items()
    }, counts


def _text(study: Study, caption: str) -> str:
    return normalise(caption) if study.data.foil.normalise_captions else caption


def _retrieval_sets(
    study: Study, sources: Sources, split: Split, foil: pl.DataFrame, foil_photos: set[str]
) -> dict[str, RetrievalSet]:
    sides = "train", "validation"
    tasks = {}
    for name, items in sources.tasks.items():
        usable = [item for item in items if item.photo in split.pretraining]
        parts = ([item for item in usable if split.side[item.photo] == side] for side in sides)
        tasks[name] = RetrievalSet(name, *parts)
    if "matching" in study.tasks:
        captions = foil.filter(~pl.col("foiled")).select("photo", "text").rows()
        for photo in foil_photos & set(sources.coco.scenes):
            captions += [(photo, _text(study, c)) for c in sources.coco.scenes[photo].captions]
        parts = (
            matching_items([c for c in captions if split.side[c[0]] == side], seed=study.data.seed)
            for side in sides
        )
        tasks["matching"] = RetrievalSet("matching", *parts)
    return tasks


def _is_large_enough(rows: pl.DataFrame) -> bool:
    return rows["cluster"].n_unique() >= _FEWEST_PHOTOS and rows["foiled"].n_unique() == 2


def _check_splits(
    foils: dict[str, pl.DataFrame],
    tasks: dict[str, RetrievalSet],
    digests: dict[str, str],
    *,
    diagnostics: set[str],
) -> None:
    """Raises `InputError` if a split is too small, or a test photo is in a training set."""
    for name, foil in foils.items():
        for side in () if name in diagnostics else SPLITS:
            if not _is_large_enough(rows := foil.filter(split=side)):
                mend = "Add photos, or change the split or its shares."
                if UNFILTERED in foils and _is_large_enough(foils[UNFILTERED].filter(split=side)):
                    mend = (
                        "The filter removed the rest, as their words alone give them away. Add "
                        "photos of more varied scenes, or set data.foil.filter = false."
                    )
                raise InputError(
                    f"The {side} split of {name} has {rows['cluster'].n_unique()} distinct photos "
                    f"and {rows['foiled'].sum()} foils. It needs {_FEWEST_PHOTOS} photos, with "
                    f"originals and foils. {mend}"
                )
    for task in tasks.values():
        if not (task.train and task.validation):
            raise InputError(
                f"Outside the test photos, {task.name} has {len(task.train)} training and "
                f"{len(task.validation)} validation items. Add photos, or remove the task."
            )
    test = [photo for foil in foils.values() for photo in foil.filter(split="test")["photo"]]
    others = {name: [item.photo for item in task.items] for name, task in tasks.items()}
    for name, foil in foils.items():
        others[name] = foil.filter(pl.col("split") != "test")["photo"].to_list()
    check_no_leak(test, others, digests)

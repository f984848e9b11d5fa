"""A study's annotations before the split: read where people made them, and else derived."""

import random
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from hubspoke.data.account import Account, leave_out
from hubspoke.data.caption_files import Captions, read_captions
from hubspoke.data.captions import new_captions
from hubspoke.data.coco import Coco, Scene, read_coco
from hubspoke.data.derived.foils import captions_from_boxes, possible_swaps
from hubspoke.data.derived.other_photos import foils_from_other_photos
from hubspoke.data.derived.questions import derive_questions
from hubspoke.data.derived.references import candidate_boxes, derive_dialogues, derive_expressions
from hubspoke.data.images.names import aligned, portable_name
from hubspoke.data.records import RetrievalItem, can_be_scored, renamed
from hubspoke.data.sets.as_pairs import read_foil_sets, read_foil_table, too_few_photos
from hubspoke.data.sets.foil_coco import read_foil_coco
from hubspoke.data.splits import cluster, fixed_splits, read_split
from hubspoke.data.tasks import common_images
from hubspoke.data.tasks.guesswhat import read_guesswhat
from hubspoke.data.tasks.refcoco import read_refcoco
from hubspoke.data.tasks.vqa import read_vqa, with_candidates
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.runs.names import FOIL, TASKS
from hubspoke.studies.settings import DataSettings


@dataclass
class Sources:
    coco: Coco
    captions: Captions
    tasks: dict[str, list[RetrievalItem]] = field(default_factory=dict)
    foil: pl.DataFrame | None = None
    """The foil set, where the study names one."""
    swaps: pl.DataFrame | None = None
    """The foils that could be derived, where the study names no foil set."""
    diagnostics: dict[str, pl.DataFrame] = field(default_factory=dict)
    accounts: dict[str, Account] = field(default_factory=dict)
    """The items read and left out, for each set of foils that was read from a file."""
    derived: list[str] = field(default_factory=list)
    before_matching: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Each task's photos and items among the common images, before their numbers are evened."""
    warnings: list[str] = field(default_factory=list)

    def foil_photos(self) -> set[str]:
        """The photos that have foils, or have captions to derive them from."""
        if self.foil is None:
            return {photo for photo, scene in self.coco.scenes.items() if scene.captions}
        return set(self.foil["photo"])

    def item_photos(self) -> dict[str, list[str]]:
        """The photo of each item, by data set. A derived foil's item is a possible swap."""
        frames = {"foil": self.swaps if self.foil is None else self.foil, **self.diagnostics}
        photos = {
            name: rows["photo"].to_list() for name, rows in frames.items() if rows is not None
        }
        return photos | {task: [item.photo for item in items] for task, items in self.tasks.items()}

    def drop(self, photos: Collection[str], reason: str) -> None:
        """Removes all the items of these photos, and counts them under `reason` in the accounts.

        Whole photos go, so that pairs stay whole and the matched tasks stay matched.
        """
        is_lost = pl.col("photo").is_in(list(photos))

        def usable(name: str, rows: pl.DataFrame) -> pl.DataFrame:
            account = self.accounts.get(name) or Account.of(rows)
            rows, self.accounts[name] = leave_out(rows, account, is_lost, reason)
            return rows

        if self.foil is not None:
            self.foil = usable(FOIL, self.foil)
        if self.swaps is not None:
            self.swaps = self.swaps.filter(~is_lost)
        left = {name: usable(name, rows) for name, rows in self.diagnostics.items()}
        self.diagnostics = {name: rows for name, rows in left.items() if can_be_scored(rows)}
        self.warnings += [too_few_photos(name) for name in left if name not in self.diagnostics]
        self.coco.scenes = {p: scene for p, scene in self.coco.scenes.items() if p not in photos}
        for task, items in self.tasks.items():
            self.tasks[task] = [item for item in items if item.photo not in photos]


def read_sources(data: DataSettings, tasks: list[str]) -> Sources:
    captions = read_captions(data.captions)
    sources = Sources(read_coco(data.instances, captions.coco_files), captions)
    known = aligned(captions.by_photo, sources.coco.scenes)
    for photo, texts in captions.by_photo.items():
        scene = sources.coco.scenes.setdefault(known.get(photo, photo), Scene())
        scene.captions += new_captions(texts, scene.captions)
    sources.warnings += captions.warnings + sources.coco.warnings
    _add_foils(sources, data)
    taken = "foil", "foil_unfiltered", "categories", *TASKS
    sources.diagnostics, warnings, sources.accounts = read_foil_sets(
        data.diagnostics, reserved=taken
    )
    sources.warnings += warnings
    for task in tasks:
        if task != "matching":
            _add_task(sources, data, task)
    if {"referit", "guesswhat"} <= set(sources.tasks):
        lists = sources.tasks["referit"], sources.tasks["guesswhat"]
        sources.tasks["referit"] = common_images.take_candidates(*lists)
    if data.common_images and sources.tasks:
        photos = {task: [item.photo for item in items] for task, items in sources.tasks.items()}
        common = common_images.common_photos(photos)
        for task, names in photos.items():
            sources.before_matching[task] = len(common), sum(photo in common for photo in names)
        sources.tasks = common_images.match(sources.tasks, seed=data.seed)
    return sources


def _add_foils(sources: Sources, data: DataSettings) -> None:
    if data.foil.table:
        sources.foil, warnings = read_foil_table(data.foil.table)
        sources.warnings += warnings
        return
    if data.foil.train and data.foil.test:
        sources.foil, warnings = read_foil_coco(data.foil.train, data.foil.test)
        sources.warnings += warnings
        return
    if data.has_only_captions:  # These are derived once the photos are known.
        sources.derived.append("foil")
        return
    scenes = sources.coco.scenes
    if not data.instances:
        raise InputError(
            "The study has no foils. Name a table of them in data.foil.table, or what to derive "
            "them from: captions in data.captions, or a COCO file of boxes in data.instances."
        )
    if not any(scene.captions for scene in scenes.values()):
        sources.derived.append("captions")
        for photo, scene in scenes.items():
            scene.captions = captions_from_boxes(photo, scene, seed=data.seed)
    sources.derived.append("foil")
    sources.swaps = possible_swaps(scenes, sources.coco.supercategories, seed=data.seed)
    if sources.swaps.is_empty():
        raise InputError(
            "No foil can be derived: no caption names a boxed category that could be swapped for "
            "one absent from its photo. Name your own foils in data.foil.table."
        )


def add_foils_from_captions(
    sources: Sources, data: DataSettings, digests: Mapping[str, str]
) -> None:
    """Gives captions of other usable photos as foils, within any split that the files name."""
    captions = {photo: scene.captions for photo, scene in sources.coco.scenes.items()}
    clusters = cluster(digests)
    named = sources.captions.splits + (read_split(data.split, digests) if data.split else [])
    fixed, _ = fixed_splits(named, clusters)
    sides = {photo: fixed[name] for photo, name in clusters.items() if name in fixed}
    sources.foil = foils_from_other_photos(captions, sides, clusters, seed=data.seed)
    if sources.foil.is_empty():
        raise InputError("No foil can be derived: that takes photos whose captions all differ.")
    used, total = len(sources.foil) // 2, sum(map(len, captions.values()))
    sources.warnings.append(
        f"The foils are derived: each is a similar caption of another photo, so some may be true. "
        f"{used:,} of the {total:,} captions found a partner, and are once true and once a foil."
    )


def _add_task(sources: Sources, data: DataSettings, task: str) -> None:
    if task == "vqa" and data.vqa:
        questions = read_vqa(data.vqa.questions, data.vqa.annotations, sources.coco.photo)
        items = with_candidates(questions, seed=data.seed)
    elif task == "referit" and data.referit:
        items = read_refcoco(data.referit.refs, data.referit.instances)
    elif task == "guesswhat" and data.guesswhat:
        items = read_guesswhat(data.guesswhat.games)
    else:
        items = _derive(sources.coco, data, task)
        sources.derived.append(task)
    if not items:
        raise InputError(
            f"The task {task} has no items. Name its files under [data.{task}], name boxes to "
            "derive it from in data.instances, or remove it from each hub's tasks (tasks = [])."
        )
    known = aligned((item.photo for item in items), sources.coco.scenes)
    sources.tasks[task] = [renamed(item, known.get(item.photo, item.photo)) for item in items]


def _derive(coco: Coco, data: DataSettings, task: str) -> list[RetrievalItem]:
    categories = sorted({name for scene in coco.scenes.values() for name in scene.categories})
    questions, items = [], []
    for photo, scene in sorted(coco.scenes.items()):
        rng = random.Random(stream(task, data.seed, portable_name(photo)))
        boxes = candidate_boxes(scene.boxes, data.min_box_pixels)
        if task == "vqa":
            doubtful = coco.may_be_true(scene.categories) - scene.categories
            clear = [name for name in categories if name not in doubtful]
            questions += derive_questions(photo, scene, clear, rng)
        elif task == "referit":
            items += derive_expressions(boxes, rng)
        else:
            items += derive_dialogues(boxes, coco.supercategories, rng)
    return items + with_candidates(questions, seed=data.seed)

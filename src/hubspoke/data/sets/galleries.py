"""Reads the sets of `--retrieval` and `--classes`."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from hubspoke.data.account import Account
from hubspoke.data.caption_files import read_captions
from hubspoke.data.coco import read_coco
from hubspoke.data.images.names import SUFFIXES
from hubspoke.data.reading import reading
from hubspoke.data.records import Caption, foil_set
from hubspoke.data.sets.cells import Given
from hubspoke.data.sets.format import Contents
from hubspoke.data.sets.held_out import held_out
from hubspoke.data.sets.memory import TableSource, is_table
from hubspoke.data.sets.requested import ReadSet, ReadSets
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.files import file_digest
from hubspoke.litter import is_litter
from hubspoke.measures.shapes.galleries import Classes, Retrieval

DEFAULT_TEMPLATE = "a photo of a {}."
_SLOT = re.compile(r"\{(?:c|class|label|name)?\}")
_CODE = re.compile(r"n?\d+(?:\.0)?")
_LABELS = "label", "class", "category"
_SPLITS = {"train", "test", "val", "valid", "validation"}
_MOST_CLASS_TEXTS = 200_000
_Labelled = list[tuple[str, str, str | None]]
"""Each photo, with its class and any split."""


def add_galleries(
    read: ReadSets,
    retrieval: object,
    classes: object,
    templates: Sequence[str],
    *,
    has_images: bool,
) -> None:
    """Adds each set to `read`. Its name is that of its file or folder, unless it is given one."""
    for template in templates:
        if not isinstance(template, str) or not _SLOT.search(template):
            raise InputError(
                f"--templates {template!r} has no {{}}. Write that where the class goes, as in "
                f"'{DEFAULT_TEMPLATE}'"
            )
    found = [_retrieval(*named) for named in _named(retrieval, "retrieval")]
    for name, source in _named(classes, "classes"):
        found.append(_classes(name, source, templates or [DEFAULT_TEMPLATE], has_images=has_images))
    for one in found:
        if one.name in (other.name for other in read.sets):
            raise InputError(f'The results already use the name "{one.name}". Write NAME=PATH.')
        read.sets.append(one)
        read.checksums |= {str(one.file.resolve()): file_digest(one.file)} if one.file else {}


def _named(sources: object, kind: str) -> Iterator[tuple[str, object]]:
    if isinstance(sources, Mapping):
        yield from ((str(name), source) for name, source in sources.items())
    elif is_table(sources):
        yield kind, sources
    elif isinstance(sources, str) and "=" in sources and not os.path.exists(sources):
        yield sources.partition("=")[::2]
    elif isinstance(sources, str | os.PathLike):
        yield Path(os.path.abspath(sources)).stem, sources
    elif isinstance(sources, Iterable):
        yield from (named for source in sources for named in _named(source, kind))
    elif sources is not None:
        raise InputError(f"{kind} has a {type(sources).__name__}. It takes paths.")


def _retrieval(name: str, source: object) -> ReadSet:
    if not isinstance(source, str | os.PathLike):
        raise InputError("retrieval takes a file of captions. Save the table, and name its file.")
    captions = read_captions([path := Path(source).expanduser()])
    coco, splits = read_coco([], captions.coco_files), dict(captions.splits)
    by_photo = captions.by_photo | {photo: scene.captions for photo, scene in coco.scenes.items()}
    by_photo = {photo: texts for photo, texts in by_photo.items() if texts}
    if len(by_photo) < 2:
        raise InputError(
            f"{path} has captions for {len(by_photo)} photos. Retrieval needs several."
        )
    rows = foil_set(
        Caption(photo, text, False, item=number, split=splits.get(photo))
        for number, (photo, texts) in enumerate(by_photo.items())
        for text in (texts[0], *texts)
    ).with_columns(is_photo=pl.col("item").is_first_distinct().cast(pl.Int64))
    tests = "Finds each caption's photo among all the photos, and each photo's captions."
    contents = Contents(rows, [*captions.warnings, *coco.warnings], Retrieval, tests=tests)
    return _read_set(name, contents, captions.extracted, path)


def _classes(name: str, source: object, templates: Sequence[str], *, has_images: bool) -> ReadSet:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and path.is_dir():
        (labelled, given), path = _in_folders(path), None
    elif path:
        with reading(path, "a table of classes"):
            labelled, given = _in_table(SetFile([path], ("image", *_LABELS)))
    else:
        labelled, given = _in_table(TableSource(name, source, search_here=not has_images))
    names = _class_names(name, {label for _, label, _ in labelled})
    if len(set(names.values())) * len(templates) > _MOST_CLASS_TEXTS:
        raise InputError(
            f"The classes of {name} in all the templates make over {_MOST_CLASS_TEXTS:,} texts, "
            "which is the limit. Use fewer templates."
        )
    texts = {
        spoken: tuple(spoken.join(_SLOT.split(template)) for template in templates)
        for spoken in sorted(set(names.values()))
    }
    numbers = {spoken: number for number, spoken in enumerate(texts)}
    rows = foil_set(
        Caption(photo, texts[names[label]][0], False, split=split, group=names[label])
        for photo, label, split in labelled
    ).with_columns(label=pl.col("group").replace_strict(numbers), classes=len(texts))
    contents = Contents(
        rows,
        kind=Classes,
        class_texts=tuple(texts.values()),
        tests=f"Picks a photo's class among {len(texts):,}, by their names alone.",
    )
    return _read_set(name, contents, given, path)


def _in_folders(folder: Path) -> tuple[_Labelled, dict[str, Given]]:
    """Each folder in it is a class, and holds its photos at any depth."""
    labelled: _Labelled = []
    given: dict[str, Given] = {}
    for path in sorted(folder.glob("*/**/*")):
        parts = path.relative_to(folder).parts
        if path.suffix.lower() in SUFFIXES and not any(is_litter(Path(part)) for part in parts):
            given[path.absolute().as_posix()] = path.absolute()
            labelled.append((path.absolute().as_posix(), parts[0], None))
    if (found := {label.lower() for _, label, _ in labelled}) and found <= _SPLITS:
        raise InputError(f"{folder} holds splits, and not classes. Name one of its folders.")
    return labelled, given


def _in_table(file: SetFile) -> tuple[_Labelled, dict[str, Given]]:
    if not file.columns:
        raise InputError(f"{file} has no rows. A table of classes needs one for each photo.")
    column = next((name for name in _LABELS if name in file.columns), None)
    if not (column and file.has_columns("image")):
        raise InputError(
            f"{file} has the columns {', '.join(file.columns)}. A table of classes "
            "needs image, and label with the name of each photo's class."
        )
    return [(r.photo("image"), r.text(column), r.split()) for r in file.rows], file.given


def _class_names(name: str, labels: set[str]) -> dict[str, str]:
    """Each label as it is put in a template.

    Those that differ only in case, in spacing, in Unicode's form or by a full stop are one class.
    """
    spoken = {
        label: " ".join(unicodedata.normalize("NFKC", label).replace("_", " ").split()).rstrip(".")
        for label in sorted(labels)
    }
    one_case = {text.casefold(): text for text in spoken.values()}
    if len(one_case) < 2:
        raise InputError(
            f"{name} has {len(one_case)} classes. Give it a folder of photos for each of several, "
            "or a table with the columns image and label."
        )
    if all(map(_CODE.fullmatch, one_case)):
        raise InputError(
            f'The classes of {name} are codes, such as "{min(one_case)}", and a model goes by '
            'their names. Give it a table with each photo\'s class in words, such as "number 7".'
        )
    return {label: one_case[text.casefold()] for label, text in spoken.items()}


def _read_set(
    name: str, contents: Contents, given: Mapping[str, Given], file: Path | None
) -> ReadSet:
    rows, account, warnings = held_out(contents.rows, Account.of(contents.rows), name)
    contents = replace(contents, rows=rows, warnings=[*warnings, *contents.warnings])
    return ReadSet(name, name, contents, given, account, file)

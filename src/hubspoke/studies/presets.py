"""Writes a commented study file for the data that a folder holds."""

import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from string import Template

from hubspoke.data.coco import read_coco
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.reading import is_in_litter
from hubspoke.data.sets.foil_coco import read_foil_coco
from hubspoke.data.tasks.guesswhat import read_guesswhat
from hubspoke.data.tasks.refcoco import read_refcoco
from hubspoke.data.tasks.vqa import read_vqa
from hubspoke.errors import InputError

_FEWEST_SHARED = 20
_CAPTION_FILES = (
    "captions*.*",
    "dataset_*.json",
    "*.token*",
    "metadata.*",
    "*.parquet",
    "*.csv",
)
_Files = Mapping[str, Path | list[Path]]


def paper_preset(folder: Path) -> str:
    """The paper's study file. It names each official file where it is, or where it should go."""

    def official(place: str) -> Path:
        return next(iter(_find(folder, Path(place).name)), folder / place)

    years = "train2014", "val2014"
    refs = folder / "refcoco" / "refs(unc).p"
    files: _Files = {
        "images": [folder],
        "instances": [official(f"annotations/instances_{year}.json") for year in years],
        "questions": [official(f"vqa/MultipleChoice_mscoco_{y}_questions.json") for y in years],
        "annotations": [official(f"vqa/mscoco_{year}_annotations.json") for year in years],
        "refs": refs,
        "refs_instances": refs.with_name("instances.json"),
        "games": [
            official(f"guesswhat/guesswhat.{s}.jsonl.gz") for s in ("train", "valid", "test")
        ],
        "foil_train": official("foil/foilv1.0_train_2017.json"),
        "foil_test": official("foil/foilv1.0_test_2017.json"),
    }
    return _template("paper").substitute({key: _toml(value) for key, value in files.items()})


def coco_preset(folder: Path | None) -> str:
    """A study file for a COCO folder. A task is derived unless people annotated its photos."""
    if folder is None:
        folder = Path("data")
        instances = [folder / "annotations" / "instances.json"]
        captions = [folder / "annotations" / "captions.json"]
        tasks = "# Tasks and foils are derived unless their files are named: see docs/data.md.\n"
    else:
        instances = _instances(folder)
        captions = _with_photos(folder, _find(folder, "captions*.json"))
        tasks = _human_tasks(folder, instances, captions)
    return _template("coco").substitute(
        images=_toml([folder]), instances=_toml(instances), captions=_toml(captions), tasks=tasks
    )


def captions_preset(folder: Path) -> str:
    """A study file for photos with captions, which are in the first kind of file that is found."""
    files = next(filter(None, (_find(folder, pattern) for pattern in _CAPTION_FILES)), [])
    if folder.exists() and not files:
        raise InputError(
            f"{folder} has no file of captions: none is named {', '.join(_CAPTION_FILES)}."
        )
    files = _with_photos(folder, files) or [folder / "captions.csv"]
    return _template("captions").substitute(images=_toml([folder]), captions=_toml(files))


def _instances(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Pass the data's folder to --data.")
    named = [p for p in _find(folder, "instances*.json") if not any(p.parent.glob("refs(*).p"))]
    found = named or [p for p in _find(folder, "*.json") if b'"bbox"' in p.read_bytes()]
    if not found:
        raise InputError(
            f"{folder} has no COCO file of boxes, such as annotations/instances.json. "
            "For photos with captions alone, run hubspoke init captions."
        )
    return _with_photos(folder, found)


def _with_photos(folder: Path, files: list[Path]) -> list[Path]:
    """Returns the annotation files whose split has its photos here, or all if none has.

    COCO's annotations come in one zip for both splits, and a user may have the photos of one.
    """
    absent = [
        split
        for split in ("train2014", "val2014", "train2017", "val2017")
        if not _find(folder, split)
    ]
    kept = [path for path in files if path.stem.partition("_")[2] not in absent]
    return kept or files


def _human_tasks(folder: Path, instances: list[Path], captions: list[Path]) -> str:
    coco = read_coco(instances, captions)
    found: dict[str, tuple[_Files, set[str]]] = {}
    for version in ("", "v2_"):
        questions = _find(folder, f"{version}MultipleChoice_mscoco_[tv][ra]*_questions.json")
        questions = questions or _find(
            folder, f"{version}OpenEnded_mscoco_[tv][ra]*_questions.json"
        )
        answers = _find(folder, f"{version}mscoco_*_annotations.json")
        if questions and answers and "vqa" not in found:
            photos = {question.photo for question in read_vqa(questions, answers, coco.photo)}
            found["vqa"] = {"questions": questions, "annotations": answers}, photos
    if refs := _find(folder, "refs(unc).p") or _find(folder, "refs(*).p"):
        boxes = refs[0].with_name("instances.json")
        photos = {item.photo for item in read_refcoco(refs[0], boxes)}
        found["referit"] = {"refs": refs[0], "instances": boxes}, photos
    if games := _find(folder, "guesswhat.*.jsonl*"):
        found["guesswhat"] = {"games": games}, {item.photo for item in read_guesswhat(games)}

    sections = []
    common = set(coco.scenes)
    for task in ("vqa", "referit", "guesswhat"):
        if task not in found:
            sections.append(f"# {task} is derived from the boxes: no files for it were found.\n")
            continue
        files, photos = found[task]
        shared = common & photos
        usable = len(shared) >= min(_FEWEST_SHARED, len(common))
        reason = f"these files share {len(shared)} photos with the other tasks"
        sections.append(_section(task, files, None if usable else reason))
        common = shared if usable else common
    return "\n".join([*sections, _foil_section(folder)])


def _foil_section(folder: Path) -> str:
    train, test = _find(folder, "*foil*train*.json"), _find(folder, "*foil*test*.json")
    if not (train and test):
        return '# Foils are derived. For your own, set table = "foils.csv" under [data.foil].\n'
    photos, stored = set(read_foil_coco(train[0], test[0])[0]["photo"]), PhotoFolders([folder])
    missing = len(photos) - len(stored.matches(photos))
    reason = f"{missing:,} of the {len(photos):,} photos of these files are missing"
    return _section("foil", {"train": train[0], "test": test[0]}, reason if missing else None)


def _section(task: str, files: _Files, unused_because: str | None) -> str:
    text = f"[data.{task}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in files.items())
    if unused_because:
        lines = [f"{task} is derived, since {unused_because}:", *text.splitlines()]
        return "".join(f"# {line}\n" for line in lines)
    return text


def _find(folder: Path, pattern: str) -> list[Path]:
    """Returns the matches in the folder and up to two levels down, nearest first."""
    found = (path for up in ("", "*/", "*/*/") for path in sorted(folder.glob(up + pattern)))
    return [path for path in found if not is_in_litter(path.relative_to(folder).as_posix())]


def _toml(value: Path | list[Path]) -> str:
    if isinstance(value, Path):
        return json.dumps(value.as_posix(), ensure_ascii=False)
    if len(value) < 2:
        return f"[{''.join(map(_toml, value))}]"
    return "[\n" + "".join(f"    {_toml(path)},\n" for path in value) + "]"


def _template(name: str) -> Template:
    file = resources.files("hubspoke.studies") / "templates" / f"{name}.toml"
    return Template(file.read_text(encoding="utf-8"))

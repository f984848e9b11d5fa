"""An audit's options. Each field is a keyword, a flag of the command and an entry of the manifest.

The command reads this module for `--help`, so it imports nothing heavy.
"""

import math
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from hubspoke.addresses import DEFAULT_CONCURRENCY, without_secrets
from hubspoke.errors import InputError

if TYPE_CHECKING:
    from hubspoke.models.protocols import DualEncoder, Scorer

Place: TypeAlias = str | os.PathLike[str]
AuditedModel: TypeAlias = "Place | Scorer | DualEncoder | tuple[Any, ...]"
DEFAULT_CONTROLS = 200
_MOST_LISTED, _MOST_CONCURRENCY = 100, 512


def _option(default: object, meaning: str, *, in_python: str = "", **flag: object) -> Any:
    """`in_python` adds to the meaning for the keyword alone, and `flag` is for argparse."""
    return field(default=default, metadata={"help": meaning, "in_python": in_python, "flag": flag})


def _list_option(meaning: str, metavar: str, *, in_python: str = "") -> Any:
    return _option(None, meaning, in_python=in_python, metavar=metavar, nargs="+", action="extend")


@dataclass(frozen=True, kw_only=True, eq=False)
class AuditSettings:
    """Raises InputError for a value that no audit could use."""

    foils: Place | Iterable[Any] | Mapping[str, Any] | None = _list_option(
        "published benchmarks, your own tables, a COCO file of boxes, or folders of these. The "
        "name drawn gives the drawn sets (the default), and drawn/SKILL one of them",
        "[NAME=]FILE_OR_DIR",
        in_python="A table may be a polars or pandas frame, a list of dicts or a Hugging Face "
        "data set. A mapping gives them names.",
    )
    retrieval: Place | Iterable[Place] | Mapping[str, Place] | None = _list_option(
        "files of captions, for recall at 1, 5 and 10 both ways", "[NAME=]FILE"
    )
    classes: Place | Iterable[Any] | Mapping[str, Any] | None = _list_option(
        "zero-shot classes: a folder with a folder for each class, or a table of image and label",
        "[NAME=]DIR_OR_TABLE",
    )
    templates: str | Iterable[str] | None = _list_option(
        "texts with {} for a class's name. Several are averaged (default: a photo of a {}.)", "TEXT"
    )
    images: Place | Iterable[Place] | None = _list_option(
        "folders that hold the photos, at any depth (default: those of the files)", "DIR"
    )
    out: Place | None = _option(
        None,
        "the run's folder (default: runs/audit, or a numbered one if that holds another audit)",
        metavar="DIR",
    )
    trained_on: Place | Iterable[Place] | None = _option(
        None,
        "the photos that the models have seen: a list of names, a folder, a COCO file or a table",
        in_python="It may be a list.",
        metavar="PATH",
    )
    trust_remote_code: bool = _option(False, "run code that comes with a model")
    skip_missing: bool = _option(False, "leave out missing and damaged photos")
    device: str = _option("auto", "auto (default), cpu, mps, cuda or cuda:N", metavar="D")
    half: bool = _option(False, "compute in float16, on a GPU")
    controls: int | None = _option(
        None,
        "the items of each set on which a model gets its controls, if it needs a whole pass for "
        f"each pairing of a photo and a text (default: {DEFAULT_CONTROLS})",
        metavar="N",
        type=int,
    )
    margin: float = _option(
        0.02,
        '"no" needs an interval this near to zero (default: 0.02, two points)',
        metavar="FRACTION",
        type=float,
    )
    columns: Mapping[str, str] | None = _list_option(
        "a table's own name for a column, as in foil=negative",
        "OURS=THEIRS",
        in_python="It is a mapping.",
    )
    limit: int | None = _option(
        None, "the most items of each set, the same in every run", metavar="N", type=int
    )
    until_settled: bool = _option(
        False,
        "score your sets in rounds, as the drawn ones are, and stop on each once every model's "
        "grade is settled. It also takes a generative model past 100 drawn groups",
    )
    budget: float | None = _option(
        None,
        "score in rounds, and start no further one that would end after this many minutes. The "
        "controls come on top",
        metavar="MINUTES",
        type=float,
    )
    no_rounds: bool = _option(False, "score the drawn sets whole, as other sets are")
    scoring: str | None = _option(
        None,
        "for a generative model (default: yes_no, if it has a chat template)",
        choices=("yes_no", "likelihood"),
    )
    prompt: str | Iterable[str] | None = _list_option(
        "what a generative model is asked, with {caption} in it. Several are averaged", "TEXT"
    )
    processor: Mapping[str, object] | None = _list_option(
        "a setting of a generative model's processor, as in do_image_splitting=false",
        "KEY=VALUE",
        in_python="It is a mapping.",
    )
    concurrency: int | None = _option(
        None,
        f"the most requests that a server gets at once (default: {DEFAULT_CONCURRENCY})",
        metavar="N",
        type=int,
    )
    max_requests: int | None = _option(
        None,
        "stop once a server has had this many requests. The same command goes on from there",
        metavar="N",
        type=int,
    )
    dry_run: bool = _option(
        False, "only count the work, and estimate its time", in_python="Print what it returns."
    )
    ray: str | None = _option(None, "score on this Ray cluster", metavar="ADDRESS")
    twin: "AuditedModel | None" = _option(
        None,
        "the base that each model's change and transfer are measured against. It is audited too",
        metavar="MODEL",
    )
    boxes: Place | None = _option(
        None,
        "a COCO file of boxes, to test whether a model looks where a word points",
        metavar="FILE",
    )
    no_inside: bool = _option(False, "measure only scores and controls")

    def __post_init__(self) -> None:
        from hubspoke.measures.intervals import FEWEST_CLUSTERS

        _require_whole(
            "--controls", self.controls, FEWEST_CLUSTERS, ", since fewer items give no interval"
        )
        _require_whole("--limit", self.limit, 1)
        _require_whole("--concurrency", self.concurrency, 1)
        _require_whole("--max-requests", self.max_requests, 1)
        if (self.concurrency or 0) > _MOST_CONCURRENCY:
            raise InputError(
                f"--concurrency is {self.concurrency}. The limit is {_MOST_CONCURRENCY}."
            )
        if not isinstance(self.margin, numbers.Real) or not 0 < self.margin < 1:
            raise InputError(
                f"--margin is {self.margin!r}. It must be between 0 and 1: "
                "write two points as 0.02."
            )
        if self.budget is not None and not (
            isinstance(self.budget, numbers.Real) and 0 < self.budget < math.inf
        ):
            raise InputError(f"--budget is {self.budget!r}. It must be some minutes, above zero.")
        if self.no_rounds and self.has_rounds_on_all:
            raise InputError(
                "--no-rounds leaves no use for --until-settled or --budget. Leave one out."
            )
        if self.no_inside and self.boxes is not None:
            raise InputError("--no-inside leaves no use for --boxes. Leave one out.")
        if self.templates is not None and self.classes is None:
            raise InputError("--templates is for --classes. Name those, or leave it out.")
        # A generator can be read only once.
        for name in ("images", "trained_on", "prompt", "templates"):
            if not isinstance(value := getattr(self, name), str | os.PathLike | None):
                object.__setattr__(self, name, list(value))
        if self.images == []:
            raise InputError("images is empty. Name one folder or more, or leave it out.")

    @property
    def control_items(self) -> int:
        return DEFAULT_CONTROLS if self.controls is None else int(self.controls)

    @property
    def has_only_drawn_sets(self) -> bool:
        return self.foils is None and self.retrieval is None and self.classes is None

    @property
    def has_rounds_on_drawn(self) -> bool:
        """A settled grade says little of a change from a base, which needs all the items."""
        return not self.no_rounds and self.twin is None

    @property
    def has_rounds_on_all(self) -> bool:
        return self.until_settled or self.budget is not None

    @property
    def image_folders(self) -> list[Path]:
        listed = [self.images] if isinstance(self.images, str | os.PathLike) else self.images
        return [Path(place).expanduser() for place in listed or ()]

    def for_manifest(self) -> dict[str, object]:
        options = {option.name: _plain(getattr(self, option.name)) for option in fields(self)}
        return options | (
            {"twin": without_secrets(self.twin)} if isinstance(self.twin, str) else {}
        )


def keywords_doc() -> str:
    """The lines of a docstring on each option."""
    return "\n".join(
        f"        {option.name}: {option.metadata['help']}. {option.metadata['in_python']}".rstrip()
        for option in fields(AuditSettings)
    )


def _require_whole(flag: str, value: object, least: int, reason: str = "") -> None:
    if value is not None and (not isinstance(value, numbers.Integral) or int(value) < least):
        raise InputError(
            f"{flag} is {value!r}. It must be a whole number of at least {least}{reason}."
        )


def _plain(value: object) -> object:
    """As JSON. A table, a model or a long list is given only by its type."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if type(value) is dict:
        return {str(key): _plain(part) for key, part in value.items()}
    is_of_names = isinstance(value, list) and all(isinstance(v, str | os.PathLike) for v in value)
    if isinstance(value, list) and is_of_names and len(value) <= _MOST_LISTED:
        return list(map(_plain, value))
    return f"<{type(value).__name__}>"

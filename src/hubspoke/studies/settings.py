"""Every setting of a study, with its default."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hubspoke.errors import suggest
from hubspoke.hubs.fusions import FUSIONS
from hubspoke.runs.names import PAPER, TASKS
from hubspoke.spokes.catalogue import with_resolved_path

FORMAT = 1
TaskName = Literal["vqa", "referit", "guesswhat", "matching"]


def _resolved(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError("must be a path, in quotes")
    base: Path = info.context["base"] if info.context else Path()
    return (base / Path(value).expanduser()).resolve()


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | Path) else value


def _distinct(values: list[object]) -> list[object]:
    if twice := [value for value in values if values.count(value) > 1]:
        raise ValueError(f"lists {twice[0]} twice. Remove one")
    return values


Location = Annotated[Path, BeforeValidator(_resolved)]
Locations = Annotated[list[Location], BeforeValidator(_listed), AfterValidator(_distinct)]
Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class VqaFiles(Section):
    questions: Annotated[Locations, Field(min_length=1)]
    annotations: Annotated[Locations, Field(min_length=1)]


class ReferItFiles(Section):
    refs: Location
    instances: Location


class GuessWhatFiles(Section):
    games: Annotated[Locations, Field(min_length=1)]


class FoilSettings(Section):
    train: Location | None = None
    test: Location | None = None
    table: Location | None = None
    normalise_captions: bool = True
    filter: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.train is None) != (self.test is None):
            raise ValueError("needs both train and test, which are FOIL-COCO's two files")
        if self.train and self.table:
            raise ValueError("names both FOIL-COCO's files and a table. Keep one")
        return self


class DataSettings(Section):
    images: Locations = []
    instances: Locations = []
    captions: Locations = []
    diagnostics: Locations = []
    split: Location | None = None
    test_share: Share = 0.2
    validation_share: Share = 0.125
    common_images: bool = True
    max_pretraining_photos: Count | None = None
    min_box_pixels: Annotated[float, Field(ge=0)] = 200.0
    skip_missing: bool = False
    seed: int = 0
    vqa: VqaFiles | None = None
    referit: ReferItFiles | None = None
    guesswhat: GuessWhatFiles | None = None
    foil: FoilSettings = FoilSettings()

    @model_validator(mode="after")
    def _has_photos(self) -> Self:
        if not (self.images or self.has_only_captions):
            raise ValueError("names no folder of photos. Add data.images")
        return self

    @property
    def has_only_captions(self) -> bool:
        """Whether the foils must be the captions of other photos."""
        return bool(self.captions) and not (self.instances or self.foil.table or self.foil.train)


class SpokeSettings(Section):
    vision: str = "resnet50.a1_in1k"
    language: str = "sentence-transformers/distiluse-base-multilingual-cased-v1"
    half: bool = False

    @field_validator("vision", "language")
    @classmethod
    def _folder_or_name(cls, value: str, info: ValidationInfo) -> str:
        return with_resolved_path(value, info.context["base"] if info.context else Path())


class TrainingSettings(Section):
    learning_rate: Positive = 1e-4
    batch_size: Annotated[int, Field(gt=1)] = 256
    patience: Count = 10
    min_patience_steps: Annotated[int, Field(ge=0)] = 200
    plateau_steps: Annotated[int, Field(ge=0)] = 14_000
    max_epochs: Count | None = None
    head_width: Count = 1024
    cosine_margin: Annotated[float, Field(ge=-1, le=1)] = 0.0
    temperature: Positive = 0.07


class HubSettings(Section):
    fusion: str = "concat"
    scaling: Literal["none", "unit", "standardise"] = "none"
    width: Annotated[int, Field(gt=0, multiple_of=2)] = 1024
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    loss: Literal["cosine", "infonce"] = "cosine"
    learning_rate: Positive | None = None
    tasks: Annotated[list[TaskName], AfterValidator(_distinct)] = ["vqa", "referit", "guesswhat"]
    twin: bool = True
    options: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.options and self.fusion in FUSIONS:
            raise ValueError(f"has options, which are for a fusion of your own, not {self.fusion}")
        try:
            tomli_w.dumps(self.options)
        except TypeError:
            raise ValueError("has an option that a study file cannot hold, such as None") from None
        return self

    @field_validator("fusion")
    @classmethod
    def _built_in_or_class(cls, value: str, info: ValidationInfo) -> str:
        if value in FUSIONS:
            return value
        file, _, name = value.rpartition(":")
        if not file.endswith(".py"):
            raise ValueError(
                f'"{value}" is not a fusion. {suggest(value, FUSIONS)} '
                'For your own, write "file.py:ClassName"'
            )
        return f"{_resolved(file, info)}:{name}"


class AnalysisSettings(Section):
    margin: Share = 0.02
    density_items: Count = 5000
    rsa_items: Annotated[int, Field(ge=4)] = 5000
    curve_epochs: Count = 50
    category_examples: Count = 100
    category_images: Literal["crops", "photos"] = "crops"
    emap_references: Annotated[int, Field(ge=3)] = 128


class Study(Section):
    format: Literal[1] = 1
    seeds: Annotated[list[int], Field(min_length=1), AfterValidator(_distinct)] = [0, 1, 2]
    data: DataSettings
    spokes: SpokeSettings = SpokeSettings()
    training: TrainingSettings = TrainingSettings()
    hubs: Annotated[dict[str, HubSettings], Field(min_length=1)] = {PAPER: HubSettings()}
    analysis: AnalysisSettings = AnalysisSettings()

    @field_validator("hubs")
    @classmethod
    def _plain_names(cls, hubs: dict[str, HubSettings]) -> dict[str, HubSettings]:
        for name in hubs:
            if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
                raise ValueError(f'cannot name a hub "{name}". Use a to z, digits, - and _')
        return hubs

    @property
    def tasks(self) -> list[str]:
        """The pre-training tasks of any hub."""
        wanted = {task for hub in self.hubs.values() for task in hub.tasks}
        return [task for task in TASKS if task in wanted]

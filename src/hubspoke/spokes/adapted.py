"""A PEFT adapter's folder, such as a LoRA's, merged into its base model."""

import importlib.util
from functools import cached_property
from pathlib import Path
from typing import Any

from hubspoke.data.reading import load_json, reading
from hubspoke.errors import InputError
from hubspoke.files import folder_digest
from hubspoke.spokes.ready_made import ReadyMade

CONFIG = "adapter_config.json"


class Adapted(ReadyMade):
    def __init__(self, folder: Path, *, trust_remote_code: bool) -> None:
        if not importlib.util.find_spec("peft"):
            raise InputError(
                f'{folder} is an adapter. In the hubspoke folder run pip install ".[peft]".'
            )
        with reading(folder / CONFIG, "a PEFT adapter's settings"):
            base = load_json(folder / CONFIG)["base_model_name_or_path"]
        if not base:
            raise InputError(
                f"{folder / CONFIG} names no model in base_model_name_or_path. Add it."
            )
        place = Path(base).expanduser()
        name = str(place.resolve()) if place.is_dir() else base
        super().__init__(name, trust_remote_code=trust_remote_code)
        self._folder = folder
        self.identity = self.identity | {
            "model": folder.name,
            "base": self.identity["model"],
            "adapter": folder_digest(folder),
        }

    @cached_property
    def model(self) -> Any:
        import peft

        with reading(self._folder, f"an adapter of {self.name}"):
            try:
                adapted = peft.PeftModel.from_pretrained(self.load_model(), self._folder)
            except RuntimeError as error:
                raise ValueError(str(error).splitlines()[-1].strip()) from None
            stored = peft.load_peft_weights(str(self._folder), device="cpu")
        # PEFT only warns of weights that it cannot place, and the base alone would be scored.
        if unplaced := sorted(set(stored) ^ set(peft.get_peft_model_state_dict(adapted))):
            raise InputError(
                f"{len(unplaced)} weights of {self._folder}, such as {unplaced[0]}, do not fit "
                f"{self.name}. Load the adapter as you trained it, and audit that model with its "
                "processor."
            )
        return adapted.merge_and_unload().eval()

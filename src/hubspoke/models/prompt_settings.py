"""How generative models are asked about a caption, as the user has set it."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from hubspoke.errors import InputError, suggest

YES_NO, LIKELIHOOD = "yes_no", "likelihood"
CAPTION = "{caption}"
YES_NO_PROMPT = f'Does this photo show "{CAPTION}"? Answer yes or no.'


@dataclass(frozen=True)
class PromptSettings:
    """`--scoring`, `--prompt` and `--processor`. Each model has a default for what is not set."""

    scoring: str | None = None
    prompts: tuple[str, ...] = ()
    processor: Mapping[str, object] = field(default_factory=dict)

    @property
    def flags(self) -> list[str]:
        """The flags that were given."""
        given = {"--scoring": self.scoring, "--prompt": self.prompts, "--processor": self.processor}
        return [flag for flag, value in given.items() if value]


def read_prompt_settings(
    scoring: str | None, prompt: str | Iterable[str] | None, processor: Mapping[str, object] | None
) -> PromptSettings:
    if scoring not in (None, YES_NO, LIKELIHOOD):
        raise InputError(f'--scoring is "{scoring}". {suggest(str(scoring), (YES_NO, LIKELIHOOD))}')
    prompts = (prompt,) if isinstance(prompt, str) else tuple(prompt or ())
    for text in prompts:
        if not isinstance(text, str) or CAPTION not in text:
            raise InputError(
                f"--prompt {text!r} has no {CAPTION}. Write that where the caption goes, as in "
                f"'{YES_NO_PROMPT}'"
            )
        if prompts.count(text) > 1:
            raise InputError(
                f"--prompt {text!r} is given twice, and would count twice. Remove one."
            )
    return PromptSettings(scoring, prompts, _settings(processor))


def request_before_caption(prompt: str) -> str:
    """What a model is asked when the caption is scored as its answer."""
    before, _, after = prompt.partition(CAPTION)
    if re.search(r"\w", after):
        raise InputError(
            f"--prompt {prompt!r} goes on after {CAPTION}. In likelihood scoring the caption is "
            f"the model's answer, so end with it, as in 'Describe this photo. {CAPTION}'. Or pass "
            f"--scoring {YES_NO}."
        )
    return before.strip()


def _settings(processor: Mapping[str, object] | None) -> dict[str, object]:
    """The processor's settings as JSON values, since they go into the cache's key and manifest."""
    try:
        return dict(json.loads(json.dumps(dict(processor or {}))))
    except (TypeError, ValueError):
        raise InputError(
            f"processor is {processor!r}. It must map names to plain values, as in "
            "{'do_image_splitting': False}."
        ) from None

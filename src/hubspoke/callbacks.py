"""Log a `Suite`'s scores during a training. Each library is imported only for its own callback."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hubspoke.errors import InputError

if TYPE_CHECKING:
    from hubspoke.audits.suite import Suite

__all__ = ["add_to_trainer", "for_lightning"]


def add_to_trainer(trainer: Any, suite: "Suite", processor: Any = None) -> None:
    """Has a Trainer of transformers log each score as `eval_SET/METRIC`, at each evaluation.

    `metric_for_best_model` may then be "SET/METRIC". A Trainer that evaluates nothing logs them
    whenever it saves. `processor` is by default its `processing_class`.
    """
    from transformers import TrainerCallback

    if trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled:
        raise InputError(_SHARDED)
    processor = processor or trainer.processing_class
    helpers = [processor] if hasattr(processor, "image_processor") else []
    if not helpers and hasattr(trainer.model, "save_pretrained"):
        raise InputError(
            "Pass the model's processor, as add_to_trainer(trainer, suite, processor)."
        )

    class Scores(TrainerCallback):  # type: ignore[misc]
        scored: tuple[int, dict[str, float]] = -1, {}

        def on_train_begin(self, *_: Any, **__: Any) -> None:
            self.scored = -1, {}

        def on_evaluate(self, *_: Any, metrics: dict[str, float], **__: Any) -> None:
            # With several evaluation sets this is called for each, at one step.
            if self.scored[0] != trainer.state.global_step or not trainer.is_in_train:
                self.scored = trainer.state.global_step, self.logged()
            metrics.update(self.scored[1])

        def on_save(self, *_: Any, **__: Any) -> None:
            if trainer.args.eval_strategy == "no":
                self.logged()

        def logged(self) -> dict[str, float]:
            model = trainer.accelerator.unwrap_model(trainer.model, keep_torch_compile=False)
            scores = {f"eval_{name}": x for name, x in suite.score(model, *helpers).items()}
            trainer.log(dict(scores))
            return scores

    # It goes first, so that early stopping finds the scores.
    trainer.callback_handler.callbacks.insert(0, Scores())


def for_lightning(suite: "Suite", model_of: Callable[[Any], Any] = lambda module: module) -> Any:
    """A callback of Lightning's that logs each score as `SET/METRIC`, after each validation.

    `ModelCheckpoint(monitor="SET/METRIC", mode="max")` can then pick by one. With no validation
    it logs after each epoch. `model_of` gives what `Suite.score` takes, from the LightningModule.
    """
    packages = "lightning.pytorch", "pytorch_lightning"
    found = [name for name in packages if importlib.util.find_spec(name.partition(".")[0])]
    if not found:
        raise InputError("This callback needs Lightning. Run pip install lightning.")

    def log(trainer: Any, module: Any) -> None:
        if any(kind in type(trainer.strategy).__name__ for kind in ("FSDP", "DeepSpeed")):
            raise InputError(_SHARDED)
        module.log_dict(suite.score(model_of(module)))

    def after_validation(_: Any, trainer: Any, module: Any) -> None:
        if not trainer.sanity_checking:
            log(trainer, module)

    def after_training(_: Any, trainer: Any, module: Any) -> None:
        if not trainer.enable_validation:
            log(trainer, module)

    # The two packages have the same classes, and each takes only its own.
    bases = tuple(importlib.import_module(name).Callback for name in found)
    hooks = {"on_validation_epoch_end": after_validation, "on_train_epoch_end": after_training}
    return type("Scores", bases, hooks)()


_SHARDED = (
    "Under FSDP or DeepSpeed no one process has the model's weights. Audit the folder of saved "
    "checkpoints instead."
)

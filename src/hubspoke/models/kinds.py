"""The kinds of model that can be audited."""

from hubspoke.models import checkpoint, loaded, open_clip_files, stored_hub, user_object
from hubspoke.models.model import Model
from hubspoke.models.served import model as served
from hubspoke.models.source import ModelSource

KINDS = (
    served.open_model,
    loaded.open_model,
    user_object.open_model,
    open_clip_files.open_model,
    stored_hub.open_model,
)
"""Each returns None for a source of another kind. A source that none opens is a checkpoint."""


def open_model(source: ModelSource) -> Model:
    """Opens a model of any kind, or raises `InputError`. Weights load when they are first used."""
    for open_kind in KINDS:
        if model := open_kind(source):
            return model
    return checkpoint.open_model(source)

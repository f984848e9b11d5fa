"""The kinds of model that can be audited."""

from hubspoke.models import checkpoint, loaded, stored_hub, user_object
from hubspoke.models.model import Model
from hubspoke.models.source import ModelSource

KINDS = (loaded.open_model, user_object.open_model, stored_hub.open_model)
"""Each gives None for a request of another kind. What none takes must be a checkpoint."""


def open_model(request: ModelSource) -> Model:
    """Finds what is wrong with a model before long work starts. Weights load when first used."""
    for open_kind in KINDS:
        if model := open_kind(request):
            return model
    return checkpoint.open_model(request)

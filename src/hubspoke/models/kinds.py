"""The kinds of model that can be audited."""

from hubspoke.models import checkpoint, loaded, own_model, stored_hub
from hubspoke.models.model import Model
from hubspoke.models.request import Request

KINDS = (loaded.open_model, own_model.open_model, stored_hub.open_model)
"""Each gives None for a request of another kind. What none takes must be a checkpoint."""


def open_model(request: Request) -> Model:
    """Finds what is wrong with a model before long work starts. Weights load when first used."""
    for open_kind in KINDS:
        if model := open_kind(request):
            return model
    return checkpoint.open_model(request)

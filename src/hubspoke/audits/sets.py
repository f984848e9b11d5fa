"""Loads the sets that an audit's settings name."""

from hubspoke.audits.settings import AuditSettings
from hubspoke.data.sets.load import LoadedSets, load_sets
from hubspoke.runs.names import MEANS


def load_sets_of(settings: AuditSettings) -> LoadedSets:
    templates = settings.templates
    return load_sets(
        settings.foils,
        retrieval=settings.retrieval,
        classes=settings.classes,
        templates=[templates] if isinstance(templates, str) else list(templates or ()),
        images=settings.image_folders,
        columns=settings.columns,
        limit=settings.limit,
        skip_missing=settings.skip_missing,
        reserved=MEANS,
    )

"""Makes the fields of `AuditSettings` the keywords of `hubspoke.audit`, in editors too."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol, TypeAlias, cast, overload

from hubspoke.audits.settings import AuditedModel, AuditSettings, keywords_doc
from hubspoke.errors import suggest

if TYPE_CHECKING:
    from hubspoke.audits.dry_run import DryRun
    from hubspoke.runs.stored import Run

Models: TypeAlias = "AuditedModel | Sequence[AuditedModel] | Mapping[str, AuditedModel]"
Real = ParamSpec("Real")
Dry = ParamSpec("Dry")


@dataclass(frozen=True, kw_only=True, eq=False)
class RealRunSettings(AuditSettings):
    dry_run: Literal[False] = False


@dataclass(frozen=True, kw_only=True, eq=False)
class DryRunSettings(AuditSettings):
    dry_run: Literal[True] = True


class AuditFunction(Protocol[Real, Dry]):
    """Gives a `Run`, or an estimate with `dry_run=True`."""

    @overload
    def __call__(self, models: Models, *_: Real.args, **options: Real.kwargs) -> "Run": ...
    @overload
    def __call__(self, models: Models, *_: Dry.args, **options: Dry.kwargs) -> "DryRun": ...


Work: TypeAlias = "Callable[[Models, AuditSettings], Run | DryRun]"


def with_keywords(
    real: Callable[Real, AuditSettings], dry: Callable[Dry, AuditSettings]
) -> "Callable[[Work], AuditFunction[Real, Dry]]":
    """Turns a function of models and settings into one of models and keywords.

    Type checkers take the keywords from the two arguments. Notebooks take them from the signature.
    """
    options = inspect.signature(AuditSettings).parameters

    def decorate(work: Work) -> AuditFunction[Real, Dry]:
        @wraps(work)
        def call(models: Models, **keywords: Any) -> object:
            for name in keywords.keys() - options.keys():
                raise TypeError(f"audit has no keyword {name}. {suggest(name, options)}")
            return work(models, AuditSettings(**keywords))

        signature = inspect.signature(work)
        parameters = [signature.parameters["models"], *options.values()]
        vars(call)["__signature__"] = signature.replace(parameters=parameters)
        call.__doc__ = (work.__doc__ or "").replace("        settings: ...", keywords_doc())
        return cast("AuditFunction[Real, Dry]", call)

    return decorate

"""What a dry run gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hubspoke.progress import format_duration
from hubspoke.runs.results import Row
from hubspoke.scoring.cost import Forecast


@dataclass(frozen=True, repr=False)
class DryRun:
    """What an audit would do. Print it to read it."""

    counts: Sequence[Row]
    models: Mapping[str, Forecast]
    warnings: Sequence[str]
    notes: Sequence[str] = ()

    @property
    def seconds(self) -> float:
        """With rounds, the most that it may take."""
        return sum(forecast.seconds for forecast in self.models.values())

    @property
    def least_seconds(self) -> float:
        """Its time if every grade is settled in the first round."""
        return sum((forecast.least or forecast).seconds for forecast in self.models.values())

    def __repr__(self) -> str:
        sizes = {(r.dataset, r.metric): r.value for r in self.counts if r.analysis == "datasets"}
        lines = [
            f"{name}: {count:,.0f} captions or questions, on {sizes[name, 'photos']:,.0f} photos."
            for (name, metric), count in sizes.items()
            if metric == "items"
        ]
        lines += [forecast.with_advice(name) for name, forecast in self.models.items()]
        lines += self.notes
        lines += [f"Warning: {warning}" for warning in self.warnings]
        time = format_duration(self.seconds)
        if any(forecast.least for forecast in self.models.values()):
            lines.append(
                "Rounds stop on a set once its grades are settled. The least is if all are at "
                "once, and the most is if none ever is."
            )
            time = f"{format_duration(self.least_seconds)} to {time}"
        lines.append(
            f"In all, about {time} on this machine, with the controls, "
            "judging by a few inputs. Nothing was written."
        )
        return "\n".join(lines)

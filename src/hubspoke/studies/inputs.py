"""Puts a study's data together with its vectors."""

from dataclasses import dataclass

import numpy as np

from hubspoke.data.benchmark import Benchmark, SetRole
from hubspoke.data.records import Box
from hubspoke.data.sets.held_out import IN_SPLIT
from hubspoke.runs.names import FOIL, UNFILTERED
from hubspoke.spokes.features import Features, Lookup
from hubspoke.studies.recipes import HubPlan
from hubspoke.studies.settings import Study
from hubspoke.studies.study_data import StudyData
from hubspoke.studies.training import Training
from hubspoke.training.arrays import foil_examples, retrieval_examples


@dataclass(frozen=True)
class Inputs:
    """A study, its data, and the vectors of that data."""

    study: Study
    plan: HubPlan
    data: StudyData
    vision: Features[str | Box]
    language: Features[str]
    """The vectors of the tasks' texts and the categories' names."""
    training: Training
    benchmarks: list[Benchmark]
    """The test split of each foil set. The judged set is first."""
    tests: tuple[Lookup, Lookup]
    """The vectors of the benchmarks' rows, end to end."""

    def category_vectors(self) -> tuple[Lookup, Lookup]:
        """Each category's mean image vector, and its name's vector."""
        categories = self.data.categories
        means = [self.vision.lookup(examples)[:].mean(axis=0) for examples in categories.values()]
        return Lookup(np.stack(means), np.arange(len(means))), self.language.lookup(categories)


def gather(
    study: Study,
    plan: HubPlan,
    data: StudyData,
    vision: Features[str | Box],
    language: Features[str],
) -> Inputs:
    roles: dict[str, SetRole] = {FOIL: "judged", UNFILTERED: "unfiltered"}
    foils, benchmarks = {}, []
    for name, rows in data.foils.items():
        role, account = roles.get(name, "diagnostic"), data.accounts.get(name)
        benchmark = Benchmark(name, rows, data.photos, role, account=account)
        for split, reason in IN_SPLIT.items():
            benchmark = benchmark.without(benchmark.rows["split"] == split, reason)
        benchmarks.append(benchmark)
        if name in roles:
            train, validation = (rows.filter(split=side) for side in ("train", "validation"))
            foils[name] = (
                foil_examples(train, vision, language),
                foil_examples(validation, vision, language),
            )
    tests = (
        vision.lookup(photo for benchmark in benchmarks for photo in benchmark.rows["photo"]),
        language.lookup(text for benchmark in benchmarks for text in benchmark.rows["text"]),
    )
    # Most texts are the foil sets', whose vectors were copied above. Dropping them saves memory.
    language = language.only(data.task_texts())
    tasks = {
        name: (
            retrieval_examples(task.train, data.clusters, vision, language),
            retrieval_examples(task.validation, data.clusters, vision, language),
        )
        for name, task in data.tasks.items()
    }
    training = Training(plan, study.seeds, study.analysis.curve_epochs, foils, tasks)
    return Inputs(study, plan, data, vision, language, training, benchmarks, tests)

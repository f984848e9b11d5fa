"""Runs the benchmarks, and prints a Markdown table of them."""

import argparse
import os
import tempfile

from benchmarks import (
    answers,
    audit,
    belief_worlds,
    busy,
    calibration,
    change_worlds,
    extraction,
    galleries,
    generative,
    gpu,
    grade_worlds,
    growth,
    intervals,
    loss_worlds,
    measures,
    study,
    training,
    tuning,
)

BENCHMARKS = {
    "rsa": measures.rsa,
    "large-rsa": measures.large_rsa,
    "overlap": measures.overlap,
    "probe": training.probe,
    "training": training.full_epoch,
    "extraction": extraction.resnet,
    "audit": audit.siglip,
    "retrieval": galleries.retrieval,
    "classes": galleries.classes,
    "gallery-memory": galleries.memory,
    "suite": tuning.suite,
    "series": tuning.series,
    "grid": generative.grid,
    "generative": generative.sugarcrepe,
    "circular": answers.circular,
    "served": answers.served,
    "servers": answers.agreement,
    "gpu": gpu.on_cuda,
    "foils": growth.foils,
    "parquet": growth.parquet,
    "limits": growth.at_the_limits,
    "study": study.paper_size,
    "whole-study": study.whole_study,
    "busy": busy.demo_training,
    "start": study.start_up,
    "intervals": intervals.coverage,
    "calibration": calibration.error_rates,
    "inside-calibration": calibration.inside_error_rates,
    "grade-calibration": grade_worlds.error_rates,
    "control-calibration": grade_worlds.control_error_rates,
    "change-calibration": change_worlds.error_rates,
    "belief-calibration": belief_worlds.error_rates,
    "loss-calibration": loss_worlds.error_rates,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| work | measured | target | met |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["HUBSPOKE_CACHE"] = cache
        for name in options.names or BENCHMARKS:
            for *cells, met in BENCHMARKS[name](options.repeats):
                print("|", " | ".join([*cells, "yes" if met else "no"]), "|", flush=True)

"""What each command does. Each imports its own work, so that `--help` is quick."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hubspoke.errors import InputError

MODEL_OPTIONS = "scoring", "prompt", "processor", "trust_remote_code", "device"
"""The options of an audit that `explain` takes too."""


def demo(options: argparse.Namespace) -> None:
    """Draw labelled scenes and run a whole small study on them."""
    from hubspoke.cli.run_summary import print_run
    from hubspoke.studies.demo import demo

    print_run(demo(options.out, device=options.device), verbose=options.verbose)


def init(options: argparse.Namespace) -> None:
    """Print a commented study file."""
    from hubspoke.studies.presets import captions_preset, coco_preset, paper_preset

    folder = options.data and options.data.resolve()
    if options.preset == "coco":
        text = coco_preset(folder)
    else:
        preset = {"paper": paper_preset, "captions": captions_preset}[options.preset]
        text = preset(folder or Path("data"))
    # TOML is UTF-8, whatever the console's encoding.
    sys.stdout.buffer.write(text.encode())


def check(options: argparse.Namespace) -> None:
    """Validate a study and its data, and estimate time and disk."""
    from hubspoke.cli.printing import print_check
    from hubspoke.studies.check import check

    print_check(check(options.study, _settings(options), device=options.device))


def run(options: argparse.Namespace) -> None:
    """Run a study. The same command again reuses what is done."""
    from hubspoke.cli.run_summary import print_run
    from hubspoke.studies.study import run

    where = {"out": options.out, "device": options.device, "ray": options.ray}
    print_run(run(options.study, settings=_settings(options), **where), verbose=options.verbose)


def audit(options: argparse.Namespace) -> None:
    """Score ready-made models on benchmarks, with no training."""
    from dataclasses import fields

    from hubspoke.audits.audit import audit
    from hubspoke.audits.settings import AuditSettings
    from hubspoke.cli.run_summary import print_run

    done = audit(options.models, **_keywords(options, [f.name for f in fields(AuditSettings)]))
    if options.dry_run:
        print(done)
    else:
        print_run(done, verbose=options.verbose)


def explain(options: argparse.Namespace) -> None:
    """Show which words and regions carry one score."""
    from hubspoke.audits.explain import explain

    explanation = explain(
        options.model,
        options.photo,
        options.caption,
        foil=options.foil,
        out=options.out,
        **_keywords(options, MODEL_OPTIONS),
    )
    print(explanation)
    print(f"Drawn in {options.out}" if options.out else "To draw it, pass --out FILE.png.")


def compare(options: argparse.Namespace) -> None:
    """Make one report of finished audits, or give RSA, CKA and more for your own vectors."""
    if any(path.expanduser().is_dir() for path in options.files):
        from hubspoke.audits.comparison import compare_audits
        from hubspoke.cli.run_summary import print_run

        print_run(compare_audits(options.files, out=options.out, twin=options.twin))
        return
    if options.out or options.twin:
        raise InputError("--out and --twin are for the folders of audits, and none is named.")
    from hubspoke.cli.printing import print_comparison
    from hubspoke.tools.compare import compare

    comparison = compare(options.files, device=options.device)
    if options.json:
        print(json.dumps(comparison, indent=2))
    else:
        print_comparison(comparison)


def embed(options: argparse.Namespace) -> None:
    """Export a spoke's vectors for photos or texts."""
    from hubspoke.tools.embed import embed

    rows, dims = embed(
        options.spoke,
        options.input,
        options.out,
        skip_missing=options.skip_missing,
        device=options.device,
        half=options.half,
    )
    print(f"{options.out}: {rows:,} vectors of {dims:,} dimensions")


def report(options: argparse.Namespace) -> None:
    """Redraw a run's report from its stored results."""
    from hubspoke.report.page import write_report
    from hubspoke.runs.folder import locked, read_manifest

    read_manifest(folder := options.run.expanduser())
    with locked(folder):
        print(write_report(folder))


def download(options: argparse.Namespace) -> None:
    """Fetch and verify an official data set."""
    from hubspoke.data.downloads.download import download

    download(options.name, options.data, dict(text.partition("=")[::2] for text in options.url))
    print(f"{options.name} is in {options.data}")


def cache(options: argparse.Namespace) -> None:
    """Show the cache's size, or empty it."""
    from hubspoke.files import cache_dir
    from hubspoke.tools.cache import cache_sizes, clear_cache

    sizes = cache_sizes()
    total = f"{sum(sizes.values()) / 1e6:,.1f} MB"
    if options.clear:
        clear_cache()
        print(f"Removed {total} from {cache_dir()}")
        return
    print(f"{cache_dir()}: {total}")
    for kind, size in sizes.items():
        print(f"{size / 1e6:>12,.1f} MB  {kind}")


ALL = demo, init, check, run, audit, explain, compare, embed, download, report, cache


def _keywords(options: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    """Returns the named flags as keywords, with each list of KEY=VALUE made a mapping."""
    keywords = {name: getattr(options, name) for name in names}
    for name, read in (("columns", _columns), ("processor", _processor_settings)):
        if keywords.get(name):
            keywords[name] = read(keywords[name])
    return keywords


def _columns(texts: list[str]) -> dict[str, str]:
    columns = dict(text.partition("=")[::2] for text in texts)
    if len(columns) < len(texts) or not all(ours and theirs for ours, theirs in columns.items()):
        raise InputError(f"--columns {' '.join(texts)}: write each column once, as OURS=THEIRS.")
    return columns


def _processor_settings(texts: list[str]) -> dict[str, object]:
    """Reads KEY=VALUE. A value is JSON, Python's True, False or None, or else a bare string."""
    settings: dict[str, object] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals or key in settings:
            raise InputError(
                f"--processor {text}: write each setting once, as KEY=VALUE, such as "
                "do_image_splitting=false."
            )
        words = {"true": True, "false": False, "none": None}
        try:
            settings[key] = json.loads(value)
        except ValueError:
            settings[key] = words.get(value.lower(), value)
    return settings


def _settings(options: argparse.Namespace) -> dict[str, object]:
    from hubspoke.studies.study_file import parse_override

    skip = {"data.skip_missing": True} if options.skip_missing else {}
    return {**dict(map(parse_override, options.set)), **skip}

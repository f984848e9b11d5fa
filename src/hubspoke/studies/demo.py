"""The real study on drawn scenes, small enough for a few minutes on a laptop."""

from pathlib import Path

from hubspoke.data.derived.scenes import draw_scenes
from hubspoke.files import cache_dir, digest, write_text
from hubspoke.progress import note
from hubspoke.runs.folder import lock_run_folder
from hubspoke.runs.stored import Run
from hubspoke.studies.presets import coco_preset
from hubspoke.studies.study import run_study
from hubspoke.studies.study_file import read_study

_SCENES = 360
_DRAWN = (
    f"This is the demo. Its {_SCENES} photos are drawn scenes of coloured shapes, so its findings "
    "say nothing of real photos."
)
_SMALLER = {
    "seeds": [0, 1, 2],
    "spokes.vision": "resnet18.a1_in1k",
    "spokes.language": "sentence-transformers/all-MiniLM-L6-v2",
    "training.batch_size": 128,
    "training.learning_rate": 1e-3,
    "training.patience": 5,
    "training.max_epochs": 40,
    "training.head_width": 128,
    "hubs.paper.width": 128,
    "hubs.product.width": 128,
    "hubs.product.learning_rate": 1e-3,
    "hubs.product.dropout": 0.2,
    "hubs.concat.width": 128,
    "hubs.concat.learning_rate": 1e-3,
    "hubs.concat.dropout": 0.2,
    "analysis.emap_references": 64,
}


def demo(out: Path, *, device: str) -> Run:
    world = cache_dir() / "demo" / digest("scenes", _SCENES)
    note(f"Drawing {_SCENES} scenes in {world}")
    draw_scenes(world, _SCENES)
    write_text(world / "demo.toml", coco_preset(world))
    design = read_study(world / "demo.toml", _SMALLER)
    return run_study(design, lock_run_folder(out, job="study"), device=device, notes=[_DRAWN])

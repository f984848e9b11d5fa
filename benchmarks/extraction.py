"""ResNet-50 from JPEG files to vectors, beside eager timm."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

from benchmarks.timing import Line, agree, side_by_side
from hubspoke.data.images.photo import PhotoFile
from hubspoke.files import file_digest
from hubspoke.spokes.timm_spoke import TimmSpoke

NAME, PHOTOS = "resnet50.a1_in1k", 128


def resnet(repeats: int) -> Iterator[Line]:
    model = timm.create_model(NAME, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    spoke, rng = TimmSpoke(NAME), np.random.default_rng(0)

    @torch.inference_mode()
    def eager() -> np.ndarray:
        batches = (paths[start : start + 32] for start in range(0, PHOTOS, 32))
        pixels = (
            [transform(Image.open(path).convert("RGB")) for path in batch] for batch in batches
        )
        return torch.cat([model(torch.stack(batch)) for batch in pixels]).numpy()

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.jpg") for number in range(PHOTOS)]
        for path in paths:
            blobs = Image.fromarray(rng.integers(0, 256, (60, 80, 3), np.uint8))
            blobs.resize((640, 480)).save(path, quality=95)
        crops = [PhotoFile(path, file_digest(path)) for path in paths]
        spoke.encode(crops[:4])
        ours, theirs = side_by_side(lambda: spoke.encode(crops), eager, repeats=repeats)
    cosine = torch.cosine_similarity(
        *(torch.tensor(t.answer).double() for t in (ours, theirs))
    ).min()
    agree(1 - cosine, 1e-4, "The vectors' directions")
    ratio = theirs.median / ours.median
    yield Line(
        f"ResNet-50 on {PHOTOS} JPEG files of 640 x 480",
        f"{ours}, {PHOTOS / ours.median:.1f} a second; eager timm {theirs}: {ratio:.2f} times; "
        f"cosine at least {cosine:.7f}",
        "2.5 times; 0.9999",
        ratio >= 2.5,
    )

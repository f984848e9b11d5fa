"""Teaches SigLIP to bind a colour to a shape, by training only its text tower's last linear map.

Run `python tune_binding.py [MODEL [FOLDER]]`. It needs `pip install accelerate`.
"""

import itertools
import math
import random
import sys
from typing import Any

import torch
from PIL import Image, ImageDraw
from transformers import AutoModel, AutoProcessor, Trainer, TrainingArguments

import hubspoke

COLOURS = {"red": "#d22", "green": "#2a2", "blue": "#25c", "yellow": "#ed2"}
CORNERS = {"circle": 60, "square": 4, "triangle": 3, "star": 10}
Figures = tuple[tuple[str, str], ...]
"""The colour and the shape of each of two figures."""
PAIRS: list[Figures] = [
    tuple(zip(colours, shapes, strict=True))
    for colours in itertools.permutations(COLOURS, 2)
    for shapes in itertools.permutations(CORNERS, 2)
]


def caption(figures: Figures) -> str:
    return " and ".join(f"a {colour} {shape}" for colour, shape in figures)


def swapped(figures: Figures) -> Figures:
    (first_colour, first_shape), (second_colour, second_shape) = figures
    return (second_colour, first_shape), (first_colour, second_shape)


def draw(figures: Figures, rng: random.Random) -> Image.Image:
    photo = Image.new("RGB", (448, 448), (rng.randint(200, 250),) * 3)
    for (colour, shape), x in zip(figures, rng.sample([116, 332], 2), strict=True):
        y, radius, outline = rng.uniform(120, 330), rng.uniform(35, 100), []
        for corner in range(CORNERS[shape]):
            angle = math.tau * (corner + (shape == "square") / 2) / CORNERS[shape]
            reach = radius / 2 if shape == "star" and corner % 2 else radius
            outline.append((x + reach * math.sin(angle), y - reach * math.cos(angle)))
        ImageDraw.Draw(photo).polygon(outline, COLOURS[colour])
    return photo.reduce(2)


class HeadTrainer(Trainer):
    """Each photo must pick its two captions among all of them, of which some swap its colours."""

    texts: torch.Tensor

    def compute_loss(self, model: Any, inputs: dict[str, torch.Tensor], **_: Any) -> torch.Tensor:
        texts = torch.nn.functional.normalize(model.text_model.head(self.texts))
        logits = model.logit_scale.exp() * inputs["photo"] @ texts.T
        return torch.nn.functional.cross_entropy(logits, inputs["is_true"] / 2)


@torch.no_grad()
def frozen_features(model: Any, processor: Any, rng: random.Random, copies: int) -> tuple:
    """The training set, and what the last map reads of each caption. Neither will change."""
    items = []
    for figures in PAIRS:
        pixels = processor(images=[draw(figures, rng) for _ in range(copies)], return_tensors="pt")
        photos = torch.nn.functional.normalize(model.vision_model(**pixels).pooler_output)
        is_true = torch.tensor([set(other) == set(figures) for other in PAIRS], dtype=torch.float)
        items += [{"photo": photo, "is_true": is_true} for photo in photos]
    length = model.config.text_config.max_position_embeddings
    words = processor.tokenizer(
        list(map(caption, PAIRS)), padding="max_length", max_length=length, return_tensors="pt"
    )
    return items, model.text_model(words["input_ids"]).last_hidden_state[:, -1]


def main(name: str = "google/siglip-base-patch16-224", folder: str = "tuned") -> None:
    model, processor = AutoModel.from_pretrained(name), AutoProcessor.from_pretrained(name)
    model.requires_grad_(False).text_model.head.requires_grad_(True)
    rng = random.Random(0)
    held_out = [
        {
            "image": draw(figures, rng),
            "caption": caption(figures),
            "foil": caption(swapped(figures)),
        }
        for figures in rng.sample(PAIRS, 48)
    ]
    items, texts = frozen_features(model, processor, rng, copies=3)
    settings = TrainingArguments(
        folder,
        learning_rate=1e-4,
        lr_scheduler_type="constant",
        per_device_train_batch_size=64,
        max_steps=150,
        save_steps=50,
        save_only_model=True,
        remove_unused_columns=False,
    )
    trainer = HeadTrainer(model, settings, train_dataset=items, processing_class=processor)
    trainer.texts = texts.to(model.device)
    hubspoke.callbacks.add_to_trainer(trainer, hubspoke.Suite({"held_out": held_out}))
    trainer.train()


if __name__ == "__main__":
    main(*sys.argv[1:])

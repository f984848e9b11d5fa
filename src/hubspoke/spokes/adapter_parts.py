"""What an adapter's folder changes of its base, beside the weights that PEFT places."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import transformers
from torch import Tensor, nn

from hubspoke.data.reading import load_json, reading
from hubspoke.errors import InputError

_TOKENIZER = "tokenizer_config.json", "tokenizer.json"
_PHOTOS = "preprocessor_config.json", "processor_config.json"


def processor_of(
    folder: Path, config: Any, load: Callable[..., Any], of_base: Callable[[], Any]
) -> Any:
    """The processor with which the adapter was trained. `load` loads a class from its folder."""
    has_tokenizer, has_photos = (
        any((folder / name).is_file() for name in names) for names in (_TOKENIZER, _PHOTOS)
    )
    if has_tokenizer and has_photos:
        processor = load(transformers.AutoProcessor, config=config)
        if hasattr(processor, "image_processor") and hasattr(processor, "tokenizer"):
            return processor
    processor, template = of_base(), _template_in(folder)
    if not (hasattr(processor, "image_processor") and hasattr(processor, "tokenizer")):
        raise InputError(
            f"Neither {folder} nor its base has a processor for photos and texts. Save the one "
            "that it was trained with into that folder, with processor.save_pretrained."
        )
    if has_photos:
        processor.image_processor = load(transformers.AutoImageProcessor, config=config)
    if has_tokenizer:
        tokenizer = load(transformers.AutoTokenizer, config=config)
        template = template or tokenizer.chat_template
        # A tokenizer may have come with its language model's template, which was never used.
        if template == processor.tokenizer.chat_template:
            template = None
        tokenizer.chat_template = tokenizer.chat_template or processor.tokenizer.chat_template
        processor.tokenizer = tokenizer
    processor.chat_template = template or processor.chat_template
    return processor


def grow_vocabulary(model: Any, stored: Mapping[str, Tensor]) -> None:
    """Gives the embeddings as many rows as those that the adapter has stored, if it has any."""
    reader = _reader_of_words(model)
    if reader is None:
        return
    words, head = reader.get_input_embeddings(), reader.get_output_embeddings()
    layers = [words] if head is None or head.weight is words.weight else [words, head]
    names = {part: name.rpartition(".")[2] for name, part in model.named_modules()}
    rows = [_stored_rows(stored, names[layer]) for layer in layers]
    if head is not None and len(layers) == 1:
        rows = [rows[0] or _stored_rows(stored, names[head])]
    changed = (n for n, layer in zip(rows, layers, strict=True) if n and n != len(layer.weight))
    if (size := next(changed, None)) is None:
        return
    if None in rows:
        raise InputError(
            f"The adapter has {size:,} tokens, and no weights for them in "
            f"{names[layers[rows.index(None)]]}, which would be random. Save it again with "
            "save_embedding_layers=True."
        )
    reader.resize_token_embeddings(size, mean_resizing=False)


def _reader_of_words(model: Any) -> Any:
    """The model, or its text tower, if it has a table of words."""
    for part in model.modules():
        if isinstance(part, transformers.PreTrainedModel):
            try:
                if isinstance(part.get_input_embeddings(), nn.Embedding):
                    return part
            except NotImplementedError:
                continue
    return None


def _stored_rows(stored: Mapping[str, Tensor], layer: str) -> int | None:
    """The rows of the layer's stored weight, or None.

    Only the last part of its name is compared, since the other parts may be old names.
    """
    endings = tuple(f".{layer}{wrapper}.weight" for wrapper in ("", ".base_layer"))
    return next((len(weight) for name, weight in stored.items() if name.endswith(endings)), None)


def _template_in(folder: Path) -> Any:
    for path in filter(
        Path.is_file, (folder / f"chat_template.{end}" for end in ("jinja", "json"))
    ):
        with reading(path, "a chat template"):
            is_json = path.suffix == ".json"
            return load_json(path)["chat_template"] if is_json else path.read_text("utf-8")
    return None

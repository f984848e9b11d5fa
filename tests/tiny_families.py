"""A tiny random model of any image-text family, made by shrinking the family's default settings."""

import inspect
import re
from collections import Counter

import tokenizers
import torch
import transformers as t
from family_recipes import GRIDS, RECIPES, Recipe
from PIL import Image
from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES
from transformers.models.auto.processing_auto import PROCESSOR_MAPPING_NAMES
from transformers.models.auto.video_processing_auto import VIDEO_PROCESSOR_MAPPING_NAMES

_WORDS = "a cat dog cow by wall at night user assistant Is there it red Look yes Yes no No"
_WIDTH, _SIDE, _PATCH = 32, 56, 14
# Each setting whose name matches gets the value, if it has a whole number by default.
_SMALL = {
    r"(\w+_)?(hidden_size|embed_dim|hidden_dim)|d_model|projection_dim|\w*output_dim": _WIDTH,
    r"(\w+_)?(intermediate_size|ffn_dim|mlp_dim|intermediate_dim)\w*|d_ff|\w*input_dim": _WIDTH,
    r"word_embed_proj_dim|\w*lora_rank": _WIDTH,
    r"num_hidden_layers|depth|num_layers|layers|(en|de)coder_layers": 2,
    r"(\w+_)?(num_attention_heads|num_key_value_heads|attention_heads|num_heads|n_heads)": 2,
    r"(global_|attention_|v_)?head_dim|d_kv": 16,
    r"num_(local_)?experts|n_routed_experts|moe_num_experts": 4,
    r"num_experts_per_tok|moe_topk|moe_k|top_k_experts": 2,
    r"n_group|topk_group|first_k_dense_replace": 1,
    r"linear_num_\w+_heads|linear_num_heads|index_n_heads": 2,
    r"linear_(\w+_)?head_dim": 8,
    r"qk_(no|ro)pe_head_dim": 8,
    r"sliding_window": 12,
    r"image_size": _SIDE,
    r"patch_size": _PATCH,
}


def _shrunk(settings, vocabulary):
    """Lists with an entry for each layer keep their first entry, and their first other one."""
    layers, small = settings.get("num_hidden_layers"), {}
    for name, value in settings.items():
        if name in ("id2label", "label2id", "per_layer_config") or not isinstance(name, str):
            continue
        if isinstance(value, dict):
            value = _shrunk(value, vocabulary)
        elif isinstance(value, list) and len(value) == layers and name != "mrope_section":
            value = [value[0], next((entry for entry in value if entry != value[0]), value[0])]
        elif name == "mrope_section":
            value = [3, 3, 2]
        elif name in ("image_size", "patch_size") and isinstance(value, list | tuple):
            value = [_SMALL[name]] * 2
        elif name.removeprefix("unpadded_").startswith("vocab_size"):
            value = vocabulary
        elif name in ("pad_token_id", "bos_token_id", "eos_token_id"):
            value = {"pad": 0, "bos": 2, "eos": 3}[name[:3]]
        elif type(value) is int and value > 0:
            value = next((n for rule, n in _SMALL.items() if re.fullmatch(rule, name)), value)
        small[name] = value
    return small


def _merged(settings, changes):
    merged = dict(settings)
    for name, value in changes.items():
        is_nested = isinstance(value, dict) and isinstance(settings.get(name), dict)
        merged[name] = _merged(settings[name], value) if is_nested else value
    return merged


def _tokenizer(processor_class, recipe):
    """It has each mark that the processor's code names. A space belongs to the word after it."""
    code = inspect.getsource(inspect.getmodule(processor_class))
    names = {*re.findall(r"tokenizer(?:\.|, \")(\w+_token)(?:_id)?\b", code)}
    names -= {"pad_token", "unk_token", "bos_token", "eos_token", "add_bos_token", "add_eos_token"}
    named = {name: f"<{name}>" for name in sorted(names - set(recipe.without))} | recipe.marks
    written = re.findall(r"<[\w|/｜:.-]+>|\[[A-Z_]+\]|\]<\]\w[\w ]+\[>\[|\|[A-Z]+\|", code)  # noqa: RUF001
    marks = list(
        dict.fromkeys([*named.values(), *written, *re.findall("<.+?>", recipe.photo), *recipe.more])
    )
    words = ["\n", " ", *'"?.', *(space + word for word in _WORDS.split() for space in ("", " "))]
    known = dict.fromkeys(["<pad>", "<unk>", "<s>", "</s>", *words, *marks, "<spare>"])
    core = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: n for n, word in enumerate(known)}, "<unk>")
    )
    core.pre_tokenizer = tokenizers.pre_tokenizers.Split(
        tokenizers.Regex(r"\|[A-Z]+\|| ?\w+|\W"), "isolated"
    )
    if "|SPEAKER|" in marks:  # Fuyu's marks are plain words, and its texts start with a space.
        core.normalizer = tokenizers.normalizers.Prepend(" ")
        marks = [mark for mark in marks if not mark.startswith("|")]
    if recipe.wrapping:
        ends = [("<s>", 2), ("</s>", 3)]
        core.post_processor = tokenizers.processors.TemplateProcessing(recipe.wrapping, None, ends)
    usual = {"pad_token": "<pad>", "unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    tokenizer = t.PreTrainedTokenizerFast(
        tokenizer_object=core, extra_special_tokens=named, **usual
    )
    tokenizer.add_tokens(marks, special_tokens=True)
    return tokenizer


def _named(entry):
    """A class, from an entry of a list of transformers that may have one for each backend."""
    names = list(entry.values()) if isinstance(entry, dict) else [entry]
    return getattr(t, next(name for name in names if name and not name.endswith("Pil")))


def _geometry(images):
    """The settings that give an image processor the sizes of a shrunk model."""
    small = {}
    for name, value in images.to_dict().items():
        if name in ("size", "crop_size", "max_image_size") and isinstance(value, dict):
            if not {"shortest_edge", "longest_edge"} <= value.keys():
                small[name] = dict.fromkeys(value, _SIDE)
        elif name == "patch_size":
            small[name] = dict.fromkeys(value, _PATCH) if isinstance(value, dict) else _PATCH
        elif name == "image_grid_pinpoints":
            small[name] = GRIDS
        elif name == "max_patches":
            small[name] = 2
    return small


def _processor(family, recipe):
    like = recipe.like or family
    kind = _named(recipe.processor_class or PROCESSOR_MAPPING_NAMES[like])
    takes = inspect.signature(kind.__init__).parameters
    parts = {name: _tokenizer(kind, recipe) for name in takes if name.endswith("tokenizer")}
    if "image_processor" in takes:
        images = _named(recipe.images_class or IMAGE_PROCESSOR_MAPPING_NAMES[like])
        parts["image_processor"] = images(
            **(_geometry(images()) if recipe.is_resized else {}) | recipe.images
        )
    if "video_processor" in takes:
        videos = VIDEO_PROCESSOR_MAPPING_NAMES.get(like) or "Qwen2VLVideoProcessor"
        parts["video_processor"] = _named(videos)()
    if "feature_extractor" in takes:
        parts["feature_extractor"] = getattr(t, recipe.audio_class)()
    usual = {"patch_size": _PATCH, "img_size": _SIDE, "num_query_tokens": 4}
    usual |= dict.fromkeys(("image_seq_length", "image_seq_len", "num_image_tokens"), recipe.tokens)
    usual = {name: value for name, value in usual.items() if name in takes}
    return kind(**parts, **usual | recipe.processor)


def _template(photo):
    return (
        "{% for message in messages %}{{ message.role + '\n' }}{% for part in message.content %}"
        f"{{{{ '{photo}' if part.type == 'image' else part.text }}}}"
        "{% endfor %}{{ '</s>' }}{% endfor %}"
        "{% if add_generation_prompt %}{{ 'assistant\n' }}{% endif %}"
    )


def _with_ids(settings, processor, photo_id):
    """Each setting that names a token gets the id of the processor's token of that name."""
    tokenizer, changed = processor.tokenizer, dict(settings)
    for name, value in settings.items():
        if isinstance(value, dict):
            changed[name] = _with_ids(value, processor, photo_id)
        elif found := re.fullmatch(r"(?!pad|bos|eos)(\w+_token)_(id|index)", name):
            mark = getattr(processor, found[1], None) or getattr(tokenizer, found[1], "<spare>")
            is_photo = found[1] in ("image_token", "img_context_token")
            changed[name] = photo_id if is_photo else tokenizer.convert_tokens_to_ids(str(mark))
    return changed


def build(family, model_class):
    """The model and its processor."""
    recipe = RECIPES.get(family, Recipe())
    processor, config_class = _processor(family, recipe), t.CONFIG_MAPPING[family]
    vars(processor).update(recipe.attributes)
    settings = _shrunk(config_class(**recipe.start).to_dict(), len(processor.tokenizer))
    if model_class.can_generate() and recipe.takes_text:
        photo = recipe.photo.format(getattr(processor, "image_token", "<image>"))
        processor.chat_template = _template(photo) if recipe.has_template else None
        sample = processor(
            images=[Image.new("RGB", (64, 48))], text=[f"{photo}a"], return_tensors="pt"
        )
        counts = Counter(sample["input_ids"][0].tolist())
        del counts[processor.tokenizer.unk_token_id]
        ((photo_id, _),) = counts.most_common(1)
        settings = _with_ids(settings, processor, photo_id)
    changes = recipe.config(processor.tokenizer) if callable(recipe.config) else recipe.config
    config = config_class.from_dict(_merged(settings, changes))
    with torch.device("meta"):
        large = model_class(config)
    assert large.num_parameters() < 3e7, max((w.numel(), n) for n, w in large.named_parameters())
    torch.manual_seed(0)
    model = model_class(config).eval()
    for name, weight in model.named_parameters():
        # By default, gates and some projections are zero, and all else is too small to matter.
        if weight.ndim > 1:
            weight.data.normal_(std=min(0.2, weight[0].numel() ** -0.5))
        elif re.search("gate$|alpha", name):
            weight.data.fill_(1)
    return model, processor

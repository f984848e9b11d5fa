"""Small random generative models of five families, and each one's own way to a score."""

import os
import signal

import tokenizers
import torch
import transformers as t

from hubspoke.models.generative.scorer import GenerativeScorer

from tiny import VISION, WORDS

FAMILIES = ["llava", "idefics3", "qwen2_vl", "paligemma", "gemma3"]
YES, NO = ("yes", "Yes", " yes", " Yes"), ("no", "No", " no", " No")
MARKS = {
    "llava": {"image_token": "<image>"},
    "idefics3": {
        "image_token": "<image>",
        "fake_image_token": "<fake_token_around_image>",
        "global_image_token": "<global-img>",
        "end_of_utterance_token": "<end_of_utterance>",
    },
    "qwen2_vl": {
        "image_token": "<|image_pad|>",
        "video_token": "<|video_pad|>",
        "vision_bos_token": "<|vision_start|>",
        "vision_eos_token": "<|vision_end|>",
    },
    "paligemma": {"image_token": "<image>"},
    "gemma3": {
        "image_token": "<image_soft_token>",
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
    },
}
# What opens a dialogue, stands for the photo, and opens the answer.
FORMS = {
    "llava": ("", "<image>\n", "ASSISTANT:", " "),
    "idefics3": ("<s>", "<image>", "Assistant:", " "),
    "qwen2_vl": ("", "<|vision_start|><|image_pad|><|vision_end|>", "assistant\n", ""),
    "gemma3": ("<s>", "<start_of_image>", "model\n", ""),
}


def template(start, photo, opening, space, *, photo_first=True):
    parts = "message['content']" + ("" if photo_first else " | reverse")
    return (
        f"{start}{{% for message in messages %}}"
        f"{{{{ 'user\n' if message['role'] == 'user' else '{opening}{space}' }}}}"
        f"{{% for part in {parts} %}}"
        f"{{{{ '{photo}' if part['type'] == 'image' else part['text'] }}}}"
        "{% endfor %}{{ '</s>\n' }}{% endfor %}"
        f"{{% if add_generation_prompt %}}{{{{ '{opening}' }}}}{{% endif %}}"
    )


def _tokenizer(family, more_words=""):
    """A space belongs to the word after it, as in the real ones."""
    text = "user assistant Assistant ASSISTANT model Does this photo show Answer or Is there it red"
    words = [
        *WORDS,
        *text.split(),
        "Describe",
        "caption",
        "en",
        "yes",
        "Yes",
        "no",
        "No",
        *more_words,
    ]
    plain = ["\n", " ", *'"?.:<>', *words, *(f" {word}" for word in words)]
    vocabulary = dict.fromkeys(["<pad>", "<unk>", "<s>", "</s>", *MARKS[family].values(), *plain])
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: n for n, word in enumerate(vocabulary)}, "<unk>")
    )
    pieces = tokenizers.Regex(r" ?\w+|[^\w]")
    words.pre_tokenizer = tokenizers.pre_tokenizers.Split(pieces, "isolated")
    if family in ("llava", "gemma3"):
        words.post_processor = tokenizers.processors.TemplateProcessing(
            "<s> $A", special_tokens=[("<s>", 2)]
        )
    return t.PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        unk_token="<unk>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=MARKS[family],
    )


def _parts(family, layers, more_words=""):
    words = _tokenizer(family, more_words)
    text = {"vocab_size": len(words), "hidden_size": 32, "intermediate_size": 32, "head_dim": 16}
    text |= {"num_hidden_layers": layers, "num_attention_heads": 2, "num_key_value_heads": 1}
    text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "initializer_range": 0.3}
    both = {"text_config": text, "vision_config": dict(VISION)}
    chat = {"chat_template": template(*FORMS[family])} if family in FORMS else {}
    square = {"size": {"height": 32, "width": 32}}
    if family == "llava":
        images = t.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
        config = t.LlavaConfig(**both, image_token_id=words.image_token_id, vision_feature_layer=-1)
        return config, t.LlavaProcessor(
            images, words, 16, "default", num_additional_image_tokens=1, **chat
        )
    if family == "idefics3":
        images = t.Idefics3ImageProcessor(
            size={"longest_edge": 64}, max_image_size={"longest_edge": 32}
        )
        config = t.Idefics3Config(
            **both, image_token_id=words.image_token_id, scale_factor=1, pad_token_id=0
        )
        return config, t.Idefics3Processor(images, words, image_seq_len=4, **chat)
    if family == "qwen2_vl":
        rotary = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
        config = t.Qwen2VLConfig(
            text_config=text | {"rope_parameters": rotary},
            vision_config={"depth": 1, "embed_dim": 32, "hidden_size": 32, "num_heads": 2}
            | {"patch_size": 4, "initializer_range": 0.3},
            image_token_id=words.image_token_id,
            video_token_id=words.video_token_id,
            vision_start_token_id=words.vision_bos_token_id,
            vision_end_token_id=words.vision_eos_token_id,
        )
        images = t.Qwen2VLImageProcessor(
            patch_size=4, size={"shortest_edge": 256, "longest_edge": 2048}
        )
        return config, t.Qwen2VLProcessor(images, words, t.Qwen2VLVideoProcessor(), **chat)
    if family == "paligemma":
        images = t.SiglipImageProcessor(**square)
        images.image_seq_length = 4
        config = t.PaliGemmaConfig(
            **both, image_token_index=words.image_token_id, projection_dim=32, hidden_size=32
        )
        return config, t.PaliGemmaProcessor(images, words)
    # Its window is shorter than a prompt, so the cache forgets.
    text |= {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
    config = t.Gemma3Config(
        **both,
        mm_tokens_per_image=4,
        image_token_index=words.image_token_id,
        boi_token_index=words.boi_token_id,
        eoi_token_index=words.eoi_token_id,
    )
    images = t.Gemma3ImageProcessor(**square)
    return config, t.Gemma3Processor(images, words, image_seq_length=4, **chat)


def save_generative(family, folder, layers=2, more_words="", **changes):
    """Gives the model and its processor too."""
    torch.manual_seed(0)
    config, processor = _parts(family, layers, more_words)
    vars(processor).update(changes)
    model = t.AutoModelForImageTextToText.from_config(config)
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and "vis" not in name:  # Gemma 3's projector starts at zero.
            weight.data.normal_(std=0.3)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    # With torchvision before 0.27, a processor that is loaded resizes unlike one that is built.
    return model.eval(), t.AutoProcessor.from_pretrained(folder)


class MortalScorer(GenerativeScorer):
    """Kills its process on its second photo, once."""

    def __init__(self, mark, *arguments):
        super().__init__(*arguments)
        self._mark, self._photos = mark, 0

    def encode(self, inputs):
        self._photos += 1
        if self._photos == 2 and not self._mark.exists():
            self._mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().encode(inputs)


def log_probabilities(model, processor, image, asked, answer="", settings=None):
    """One plain pass, as each family's own manual has it. Gives the tokens too."""
    if processor.chat_template:
        images = image if isinstance(image, list) else [image] if image else []
        photo = [{"type": "image", "image": each} for each in images]
        messages = [{"role": "user", "content": [*photo, {"type": "text", "text": asked}]}]
        if answer:
            messages.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
        inputs = processor.apply_chat_template(
            messages,
            add_generation_prompt=not answer,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=settings or {},
        )
    elif image:
        suffix = {"suffix": answer} if answer else {}
        inputs = processor(images=image, text=f"<image>{asked}", return_tensors="pt", **suffix)
        inputs.pop("labels")
    else:
        inputs = processor.tokenizer(
            f"<s>{asked}\n",
            answer and f"{answer}</s>",
            return_token_type_ids=True,
            return_tensors="pt",
        )
    with torch.no_grad():
        return inputs["input_ids"][0], model(**inputs).logits[0].log_softmax(dim=1)


def plain_log_odds(model, processor, image, asked, **settings):
    last = log_probabilities(model, processor, image, asked, "", settings)[1][-1]
    yes, no = (last[processor.tokenizer.convert_tokens_to_ids(list(words))] for words in (YES, NO))
    return float(yes.logsumexp(0) - no.logsumexp(0))


def plain_likelihood(model, processor, image, asked, caption):
    ids, log_p = log_probabilities(model, processor, image, asked, caption, {})
    end = int(torch.nonzero(ids == processor.tokenizer.eos_token_id)[-1])
    places = torch.arange(end - len(caption.split()), end)
    return float(log_p[places - 1, ids[places]].mean())

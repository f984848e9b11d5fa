"""What each family needs, beyond the shrinking of `tiny_families`, to make a working tiny model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Recipe:
    like: str = ""
    """The family whose processor it uses."""
    processor_class: str = ""
    images_class: str = ""
    audio_class: str = "WhisperFeatureExtractor"
    start: dict = field(default_factory=dict)
    """Settings of the configuration that is shrunk."""
    config: dict | Callable = field(default_factory=dict)
    """Changes after shrinking, or a function from the tokenizer to those."""
    images: dict = field(default_factory=dict)
    processor: dict = field(default_factory=dict)
    attributes: dict = field(default_factory=dict)
    """Of the processor, where it takes no such argument."""
    marks: dict = field(default_factory=dict)
    more: tuple = ()
    """Further special tokens."""
    without: tuple = ()
    """Tokens that the tokenizer must not have by name."""
    wrapping: str = ""
    """What the tokenizer puts around a text, `$A`."""
    photo: str = "{}"
    """What stands for the photo in a text, around the processor's `image_token`."""
    tokens: int = 16
    """How many tokens a photo takes, for a processor that must be told."""
    has_template: bool = True
    takes_text: bool = True
    is_resized: bool = True


def _text(**settings):
    return {"text_config": settings}


def _vision(**settings):
    return {"vision_config": settings}


def _rotary(*sections, **settings):
    return _text(rope_parameters={"mrope_section": list(sections)}, **settings)


def _quantised(part, **settings):
    """For a family that turns a photo into tokens of its vocabulary."""
    return lambda words: {part: _CODES | settings, "vocabulary_map": words.get_vocab()}


def _gemma_3n(words):
    marks = {"vocab_offset": words.image_token_id, "vocab_size": 1}
    text = _text(num_kv_shared_layers=0, intermediate_size=[32, 32], hidden_size_per_layer_input=8)
    tower = _vision(model_args={"channel_multiplier": 0.05}, hidden_size=2048, **marks)
    return (
        text
        | tower
        | {"audio_config": marks | {"vocab_offset": len(words), "conf_num_hidden_layers": 1}}
    )


def _omni(words):
    return _QWEN.config | {"vision_start_token_id": words.vision_start_token_id}


def _molmo(words):
    return {"image_patch_id": words.convert_tokens_to_ids("<im_patch>")} | _vision(
        image_size=[378, 378]
    )


GRIDS = [[56, 56], [56, 112]]
_CODES = {"base_channels": 32, "latent_channels": 32, "num_res_blocks": 1, "num_embeddings": 8}
_SAM = {
    "image_size": 1024,
    "patch_size": 16,
    "global_attn_indexes": [],
    "output_channels": 8,
    "downsample_channels": [8, 32],
}
_FAST_VIT = {"layers": (1, 1), "embed_dims": (8, 16), "mlp_ratios": (1, 1), "inference_mode": True}
_FAST_VIT |= {"downsamples": (False, True), "se_downsamples": (False, False)}
_FAST_VIT |= {"pos_embs": (None, None), "token_mixers": ("repmixer", "repmixer")}
_SIGLIP = Recipe(config=_text(projection_size=32))
_FEW_PIXELS = {"size": {"shortest_edge": 3136, "longest_edge": 12544}}
_MUSE = Recipe(config={"out_hidden_size": 128})
_LLAVA = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
_LLAVA_NEXT = Recipe(processor=_LLAVA, config={"image_grid_pinpoints": GRIDS})
_QWEN = Recipe(
    photo="<|vision_start|>{}<|vision_end|>",
    marks={"image_token": "<|image_pad|>", "vision_start_token": "<|vision_start|>"},
    config=_rotary(3, 3, 2),
)
_QWEN_3 = replace(_QWEN, like="qwen3_vl")
_DEEPSTACK = replace(_QWEN_3, config=_QWEN.config | _vision(deepstack_visual_indexes=[0]))
_GLM = Recipe(like="glm46v", config=_rotary(3, 3, 2))
_BARE = Recipe(photo="", has_template=False)
_BLIP_2 = replace(
    _BARE, config={"num_query_tokens": 4}, without=("image_token", "video_token"), wrapping="<s> $A"
)
_GEMMA_3 = Recipe(like="gemma3", config={"mm_tokens_per_image": 16})
_GEMMA_4 = Recipe(
    like="gemma4",
    audio_class="Gemma4AudioFeatureExtractor",
    images={"max_soft_tokens": 70},
    start={"vision_config": {}},
)
_PIXTRAL = Recipe(processor={"spatial_merge_size": 2}, images={"patch_size": 28})
_MOLMO = Recipe(
    start={"adapter_config": {"vision_feature_layer": [1, 0]}},
    is_resized=False,
    images={"max_crops": 1},
    config=_molmo,
)
RECIPES = {
    "apertus1p5": Recipe(
        images={"min_pixels": 4096},
        config={
            "audio_config": {"codebook_dim": 32, "codebook_size": 8},
            "vision_config": _CODES | {"codebook_size": 8},
            "image_token_offset": 100,
            "audio_token_offset": 108,
        }
        | _text(vocab_size=116),
    ),
    "aya_vision": Recipe(processor={"patch_size": 28}),
    "chameleon": Recipe(
        config=_quantised("vq_config", channel_multiplier=[1, 1, 1], resolution=56),
        tokens=196,
        marks={"image_token": "<image>"},
        more=tuple(f"IMGIMG{letter}Z" for letter in "ABCDEFGH"),
    ),
    "emu3": Recipe(
        config=_quantised("vq_config", channel_multiplier=[1, 1, 1, 1], codebook_size=8),
        more=(*(f"<|visual token {n:06}|>" for n in range(8)), "<|extra_200|>", "<image>"),
        marks={"image_token": "<image>"},
        images={"min_pixels": 1024, "max_pixels": 4096},
    ),
    "cohere2_vision": Recipe(images={"patch_size": 2}, is_resized=True),
    "cohere_compass": replace(
        _DEEPSTACK,
        like="",
        config=_text(
            rope_parameters={
                "full_attention": {
                    "rope_type": "default",
                    "rope_theta": 100.0,
                    "mrope_section": [3, 3, 2],
                }
            }
        ),
        photo="<|VISION_START|>{}<|VISION_END|>",
        marks={"image_token": "<|IMAGE_PAD|>", "vision_start_token": "<|VISION_START|>"},
    ),
    "cosmos3_edge": replace(_QWEN, attributes={"return_mm_token_type_ids": True}),
    "deepseek_ocr2": Recipe(
        is_resized=False,
        processor={"patch_size": 16},
        images={"crop_to_patches": False},
        config=_text(mlp_layer_types=["dense", "sparse"], num_experts_per_tok=2)
        | _vision(sam_config=_SAM),
    ),
    "unlimited_ocr": Recipe(
        processor={"patch_size": 16},
        is_resized=False,
        images={"crop_to_patches": False},
        config=_vision(sam_config=_SAM),
    ),
    "deepseek_vl_hybrid": Recipe(
        images={"high_res_size": {"height": 224, "width": 224}},
        config={
            "high_res_vision_config": {
                "image_size": 224,
                "output_channels": 8,
                "global_attn_indexes": [0],
            }
        },
    ),
    "dots3_note": Recipe(
        images={"temporal_patch_size": 1},
        start={
            "text_config": {
                "num_hidden_layers": 2,
                "kv_lora_rank": 8,
                "swa_kv_lora_rank": 8,
                "swa_q_lora_rank": 8,
                "swa_num_attention_heads": 2,
                "swa_num_key_value_heads": 2,
            }
        },
        config=_vision(adapter_in_dim=32, adapter_out_dim=32)
        | {"audio_config": {"adapter_input_size": 32, "adapter_output_size": 32}},
    ),
    "gemma3n": Recipe(
        audio_class="Gemma3nAudioFeatureExtractor",
        config=_gemma_3n,
        images={"size": {"height": 64, "width": 64}},
        tokens=256,
    ),
    "got_ocr2": replace(
        _BARE,
        photo="{}",
        is_resized=False,
        images={"size": {"height": 1024, "width": 1024}},
        config={"vision_config": _SAM},
    ),
    "pp_chart2table": Recipe(
        photo="<image>" * 4,
        images={"size": {"height": 112, "width": 112}},
        config=_vision(image_size=112),
    ),
    "granite_docling": Recipe(
        tokens=4, config=_vision(deepstack_visual_indexes=[0], scale_factor=2)
    ),
    "idefics": replace(_BARE, images={"image_size": 56}, marks={"image_token": "<image>"}),
    "idefics2": Recipe(tokens=64),
    "inkling2": Recipe(is_resized=False, config=_vision(patch_size=20)),
    "inkling2_loop": Recipe(
        is_resized=False,
        config=_vision(patch_size=20)
        | _text(
            loop_layer_index_start=1,
            loop_layer_index_end=2,
            num_hidden_layers=3,
            layer_types=["hybrid"] * 3,
            n_layers_per_attn_res_block=1,
        ),
    ),
    "inkling_mm_model": Recipe(
        audio_class="InklingFeatureExtractor",
        is_resized=False,
        config=_vision(n_layers=2, patch_size=40, text_hidden_size=32),
    ),
    "janus": Recipe(config={"vq_config": _CODES}),
    "kimi_k25": Recipe(config=_text(head_dim=8, qk_head_dim=16)),
    "lfm2_vl": Recipe(config=_vision(patch_size=16), is_resized=False),
    "llama4": Recipe(config=_vision(intermediate_size=128)),
    "llava_onevision1_5": Recipe(images={"temporal_patch_size": 1}),
    "mllama": Recipe(
        config=_vision(intermediate_layers_indices=[0], num_global_layers=1, vision_output_dim=64)
        | _text(cross_attention_layers=[1])
    ),
    "muse_glimmer": _MUSE,
    "muse_spark": _MUSE,
    "nemotron_h_omni": Recipe(
        config=_text(n_groups=1, mamba_head_dim=8, ssm_state_size=8) | _vision(patch_dim=588),
        images={"min_num_patches": 16},
    ),
    "perception_lm": Recipe(
        images={"tile_size": 56, "max_num_tiles": 1},
        processor={"pooling_ratio": 1},
        config=_vision(
            architecture="vit_pe_core_large_patch14_336",
            model_args={
                "embed_dim": 64,
                "img_size": (56, 56),
                "depth": 1,
                "num_heads": 2,
                "global_pool": "",
                "ref_feat_shape": (4, 4),
            },
        ),
    ),
    "pi0": replace(_BARE, takes_text=False),
    "pi05": replace(_BARE, takes_text=False),
    "step3p7": Recipe(
        is_resized=False,
        images={"size": {"height": 112, "width": 112}},
        config=_text(sliding_window=12) | _vision(image_size=112),
    ),
    "evolla": replace(_BARE, takes_text=False),
    "mistral4": Recipe(like="llava", takes_text=False),
    "vision-encoder-decoder": Recipe(
        processor_class="TrOCRProcessor", images_class="ViTImageProcessor", takes_text=False
    ),
    "aimv2": Recipe(wrapping="<s> $A </s>"),
    "align": Recipe(
        config=_vision(width_coefficient=0.1, depth_coefficient=0.1, hidden_dim=32)
        | {"projection_dim": 32}
    ),
    "bridgetower": Recipe(
        images={"size_divisor": 14},
        config={"hidden_size": 64} | _text(hidden_size=64) | _vision(hidden_size=64),
    ),
    "siglip": _SIGLIP,
    "siglip2": _SIGLIP,
    "tipsv2": Recipe(config=_vision(out_features=["stage2"], out_indices=[2])),
    "vision-text-dual-encoder": Recipe(
        like="clip",
        start={"text_config": {"model_type": "bert"}, "vision_config": {"model_type": "vit"}},
        config=_vision(pooler_output_size=32),
    ),
    "ovis2_5": Recipe(images=_FEW_PIXELS),
    **dict.fromkeys(
        ("minicpm_ocr", "minicpmv4_6", "minicpmv4_7"), Recipe(images={"scale_resolution": 112})
    ),
    "lighton_ocr": Recipe(images={"size": {"longest_edge": 224}}),
    "aria": Recipe(
        config={"projector_patch_to_query_dict": {49: 8}} | _vision(image_size=980, patch_size=140),
        images={"max_image_size": 490},
        processor={"size_conversion": {490: 8, 980: 8}},
    ),
    "blip-2": _BLIP_2,
    "cosmos3_omni": _DEEPSTACK,
    "diffusion_gemma": replace(
        _GEMMA_4, config=_text(num_experts=2, top_k_experts=1, moe_intermediate_size=8)
    ),
    "ernie4_5_vl_moe": Recipe(config=_rotary(3, 3, 2)),
    "fast_vlm": Recipe(
        like="llava", processor={"patch_size": 8}, config=_vision(model_args=_FAST_VIT)
    ),
    "fuyu": replace(
        _BARE,
        config={"patch_size": 30},
        images={"size": {"height": 240, "width": 240}},
        is_resized=False,
    ),
    "florence2": replace(
        _BARE,
        images={"image_seq_length": 4},
        config=_vision(
            depths=[1],
            patch_size=[7],
            patch_stride=[4],
            patch_padding=[3],
            patch_prenorm=[False],
            embed_dim=[32],
            num_heads=[2],
            num_groups=[2],
        ),
    ),
    "gemma3": _GEMMA_3,
    "gemma4": replace(
        _GEMMA_4,
        config=_text(
            num_hidden_layers=4,
            num_kv_shared_layers=2,
            layer_types=["sliding_attention", "full_attention"] * 2,
        ),
    ),
    "gemma4_unified": replace(
        _GEMMA_4,
        like="",
        audio_class="Gemma4UnifiedAudioFeatureExtractor",
        config=_vision(output_proj_dims=32),
    ),
    "git": replace(_BARE, wrapping="<s> $A </s>"),
    "glm46v": _GLM,
    "glm4v": replace(_GLM, like=""),
    "glm4v_moe": Recipe(like="glm4v", config=_rotary(2, 1, 1)),
    "glm_ocr": _GLM,
    "glmga": replace(_GLM, images_class="GlmgaImageProcessor"),
    "granite4_vision": Recipe(
        processor=_LLAVA | {"downsample_rate": "1/2"},
        config=_LLAVA_NEXT.config
        | {
            "downsample_rate": "1/2",
            "deepstack_layer_map": [[-1, 0]],
            "spatial_target_layers": [1],
            "qformer_config": None,
        }
        | _vision(hidden_size=64),
    ),
    "hunyuan_vl": Recipe(
        images=_FEW_PIXELS,
        photo="<image_start_token>{}<image_end_token>",
        config=_rotary(2, 2, 2, 2, head_dim=16),
    ),
    "hy_v4_vl": Recipe(images=_FEW_PIXELS, config=_rotary(2, 1, 1)),
    "idefics3": Recipe(tokens=4),
    "instructblip": _BLIP_2,
    "instructblipvideo": _BLIP_2,
    "internvl": Recipe(tokens=4),
    "kosmos-2": replace(_BARE, processor_class="Kosmos2Processor", wrapping="<s> $A </s>"),
    "kosmos-2.5": replace(
        _BARE,
        processor_class="Kosmos2_5Processor",
        config=_vision(patch_embed_hidden_size=588) | {"latent_query_num": 16},
        attributes={"images_kwargs": {"max_patches": 16}},
    ),
    "llava": Recipe(processor=_LLAVA),
    "llava_next": _LLAVA_NEXT,
    "llava_next_video": _LLAVA_NEXT,
    "llava_onevision": Recipe(config=_LLAVA_NEXT.config),
    "mistral3": _PIXTRAL,
    "mistral_large4": _PIXTRAL,
    "molmo2": _MOLMO,
    "molmo3": replace(
        _MOLMO,
        marks={"image_patch_token": "<im_patch>", "image_low_res_token": "<im_low>"},
        config=lambda words: _molmo(words) | {"image_low_res_id": words.image_low_res_token_id},
    ),
    "paddleocr_vl": Recipe(images=_FEW_PIXELS, config=_rotary(3, 3, 2)),
    "paligemma": Recipe(has_template=False, images={"image_seq_length": 16}),
    "pix2struct": replace(_BARE, takes_text=False),
    "pp_formulanet": replace(_BARE, takes_text=False),
    "qianfan_ocr": Recipe(photo="<image>", tokens=4),
    "qwen2_5_omni_thinker": replace(_QWEN, like="qwen2_5_omni", config=_omni),
    "qwen2_5_vl": _QWEN,
    "qwen2_vl": _QWEN,
    "qwen3_5": _QWEN_3,
    "qwen3_5_moe": _QWEN_3,
    "qwen3_omni_moe_thinker": replace(_QWEN, like="qwen3_omni_moe", config=_omni),
    "qwen3_vl": _DEEPSTACK,
    "qwen3_vl_moe": _DEEPSTACK,
    "qwen4": _QWEN_3,
    "qwen4_exp": replace(
        _QWEN_3,
        config=_rotary(
            3,
            3,
            2,
            indexer_n_heads=2,
            indexer_kv_heads=1,
            indexer_head_dim=16,
            indexer_budget=64,
            indexer_compress_ratio=2,
        ),
    ),
    "qwen4_moe": _QWEN_3,
    "shieldgemma2": _GEMMA_3,
    "smolvlm": Recipe(like="idefics3", tokens=4),
    "t5gemma2": Recipe(like="gemma3", tokens=4, config={"encoder": {"mm_tokens_per_image": 4}}),
    "udop": replace(_BARE, takes_text=False, images={"apply_ocr": False}),
    "video_llava": Recipe(processor=_LLAVA),
    "vipllava": Recipe(processor=_LLAVA, config={"vision_feature_layers": [-1, -2]}),
}

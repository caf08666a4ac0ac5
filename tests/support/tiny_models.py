"""Real architectures and processors, two layers deep, with random weights and a tokenizer trained on the spot."""

import tokenizers
import torch
import transformers as hf

from bac_tasks.grounding.prompts import QA_TEMPLATE

_CORPUS = [QA_TEMPLATE, "Frame 1:\n<ref>P1</ref><box>[10,20,30,40]</box>\nWho is wearing the red shirt? P2 P3"] * 2
_VISION = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_SQUARE = {**_VISION, "image_size": 64, "patch_size": 16}
_SIZE = {"height": 64, "width": 64}


def _tokenizer(*more, **named):
    special = ["<pad>", "<s>", "<|im_start|>", "<|im_end|>", *more, *named.values()]
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(_CORPUS, tokenizers.trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet))
    core.add_tokens(["<think>", "</think>"])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", bos_token="<s>", eos_token="<|im_end|>", extra_special_tokens=named
    )


def _template(image):
    return (
        "{% for message in messages %}<|im_start|>{{ message.role }}\n"
        "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
        "{% if part.type == 'image' %}" + image + "{% else %}{{ part.text }}{% endif %}{% endfor %}{% endif %}"
        "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n"
        "{% if enable_thinking %}<think>\n{% endif %}{% endif %}"
    )


def _text(tokenizer, **more):
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "max_position_embeddings": 8192,
        "pad_token_id": tokenizer.pad_token_id,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        **more,
    }


def _qwen3_vl():
    start, end, image, video = "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"
    tokenizer = _tokenizer(vision_start_token=start, vision_end_token=end, image_token=image, video_token=video)
    images = hf.Qwen2VLImageProcessor(patch_size=16, size={"shortest_edge": 1024, "longest_edge": 1 << 20})
    processor = hf.Qwen3VLProcessor(images, tokenizer, hf.Qwen3VLVideoProcessor(), _template(start + image + end))
    rope = {"rope_type": "default", "rope_theta": 10_000, "mrope_section": [4, 2, 2], "mrope_interleaved": True}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2, "out_hidden_size": 32}
    return processor, hf.Qwen3VLConfig(
        text_config=_text(tokenizer, rope_parameters=rope),
        vision_config={**vision, "num_position_embeddings": 64, "deepstack_visual_indexes": [0, 1]},
        image_token_id=tokenizer.image_token_id,
        video_token_id=tokenizer.video_token_id,
        vision_start_token_id=tokenizer.vision_start_token_id,
        vision_end_token_id=tokenizer.vision_end_token_id,
    )


def _internvl():
    image = "<IMG_CONTEXT>"
    tokenizer = _tokenizer(
        start_image_token="<img>", end_image_token="</img>", context_image_token=image, video_token="<video>"
    )
    images, videos = hf.GotOcr2ImageProcessor(size=_SIZE), hf.InternVLVideoProcessor()
    return hf.InternVLProcessor(images, tokenizer, videos, 4, _template(image + "{{ '\\n' }}")), hf.InternVLConfig(
        text_config=_text(tokenizer, model_type="qwen3"),
        vision_config=_SQUARE,
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
    )


def _smolvlm():
    tokenizer = _tokenizer(
        image_token="<image>", fake_image_token="<fake_token_around_image>", global_image_token="<global-img>"
    )
    images = hf.SmolVLMImageProcessor(size={"longest_edge": 128}, max_image_size={"longest_edge": 64})
    processor = hf.SmolVLMProcessor(images, tokenizer, hf.SmolVLMVideoProcessor(), 4, _template("<image>"))
    return processor, hf.SmolVLMConfig(
        text_config=_text(tokenizer, model_type="llama"),
        vision_config=_SQUARE,
        image_token_id=tokenizer.image_token_id,
        pad_token_id=tokenizer.pad_token_id,
        scale_factor=2,
    )


def _llava():
    tokenizer = _tokenizer(image_token="<image>")
    images = hf.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size=_SIZE)
    processor = hf.LlavaProcessor(images, tokenizer, 16, "default", _template("<image>"), num_additional_image_tokens=1)
    return processor, hf.LlavaConfig(
        text_config=_text(tokenizer, model_type="llama"),
        vision_config={**_SQUARE, "model_type": "clip_vision_model"},
        image_token_index=tokenizer.image_token_id,
    )


def _gemma3():
    tokenizer = _tokenizer(boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<image_soft_token>")
    processor = hf.Gemma3Processor(hf.Gemma3ImageProcessor(size=_SIZE), tokenizer, _template("<start_of_image>"), 4)
    return processor, hf.Gemma3Config(
        text_config=_text(tokenizer, sliding_window=32, layer_types=["sliding_attention", "full_attention"]),
        vision_config=_SQUARE,
        mm_tokens_per_image=4,
        boi_token_index=tokenizer.boi_token_id,
        eoi_token_index=tokenizer.eoi_token_id,
        image_token_index=tokenizer.image_token_id,
    )


def _ovis2():
    marks = ["<IMG_START>", "<IMG_GRID>", "<IMG_COL>", "<IMG_ROW>", "<IMG_END>"]
    tokenizer = _tokenizer("<image>", "<IMG_ATOM>", *marks)
    images = hf.Ovis2ImageProcessor(size=_SIZE)
    return hf.Ovis2Processor(images, tokenizer, _template("<image>"), image_seq_length=4), hf.Ovis2Config(
        text_config=_text(tokenizer, model_type="qwen2"),
        vision_config={**_SQUARE, "vocab_size": 37, "hidden_stride": 2},
        image_token_id=tokenizer.convert_tokens_to_ids("<IMG_ATOM>"),
        visual_indicator_token_ids=tokenizer.convert_tokens_to_ids(marks),
        vocab_size=len(tokenizer),
        hidden_size=32,
    )


def _ovis2_5():
    names = ["image", "video", "image_start", "image_end", "video_start", "video_end"]
    tokenizer = _tokenizer(**{f"{name}_token": f"<{name}>" for name in names})
    images = hf.Ovis2_5ImageProcessor(size={"shortest_edge": 1024, "longest_edge": 16384})
    return hf.Ovis2_5Processor(images, tokenizer, hf.Ovis2_5VideoProcessor(), _template("<image>")), hf.Ovis2_5Config(
        text_config=_text(tokenizer, model_type="qwen3"),
        vision_config={**_SQUARE, "vocab_size": 36},
        **{f"{name}_token_id": tokenizer.convert_tokens_to_ids(f"<{name}>") for name in names},
    )


def _molmo2():
    marks = {
        "image_start_token_id": "<im_start>",
        "low_res_image_start_token_id": "<low_res_im_start>",
        "image_end_token_id": "<im_end>",
        "image_patch_id": "<im_patch>",
        "frame_start_token_id": "<frame_start>",
        "frame_end_token_id": "<frame_end>",
    }
    tokenizer = _tokenizer("<im_col>", "<im_low>", *marks.values(), image_token="<|image|>", video_token="<|video|>")
    images = hf.Molmo2ImageProcessor(size=_SIZE, patch_size=16, overlap_margins=[1, 1])
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16}
    adapter = {**heads, "hidden_size": 32, "intermediate_size": 64, "text_hidden_size": 32}
    return hf.Molmo2Processor(images, hf.Molmo2VideoProcessor(), tokenizer, _template("<|image|>")), hf.Molmo2Config(
        text_config=_text(tokenizer),
        vision_config={**_SQUARE, **heads, "image_size": [64, 64]},
        adapter_config={**adapter, "vision_feature_layer": [-1, -2]},
        **{name: tokenizer.convert_tokens_to_ids(token) for name, token in marks.items()},
    )


FAMILIES = {
    "qwen3_vl": _qwen3_vl,
    "internvl": _internvl,
    "smolvlm": _smolvlm,
    "llava": _llava,
    "gemma3": _gemma3,
    "ovis2": _ovis2,
    "ovis2_5": _ovis2_5,
    "molmo2": _molmo2,
}


def save_tiny_model(family, folder, seed=0, **text_settings):
    processor, config = FAMILIES[family]()
    config.text_config.update(text_settings)
    torch.manual_seed(seed)
    model = hf.AutoModelForImageTextToText.from_config(config)
    # Far larger than the usual start, so that a wrong pixel, position or mask moves the logits.
    for weight in model.parameters():
        if weight.dim() > 1:
            weight.data = torch.randn(weight.shape) * 1.5 / weight[0].numel() ** 0.5
    # It must not start a thought by chance.
    model.get_output_embeddings().weight.data[processor.tokenizer.convert_tokens_to_ids(["<think>", "</think>"])] = 0
    model.generation_config.eos_token_id = processor.tokenizer.eos_token_id
    model.generation_config.pad_token_id = processor.tokenizer.pad_token_id
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def save_full_size_model(folder, device):
    """For timing: the shape of Qwen3-VL-2B in bfloat16, with random weights and the tiny models' tokenizer."""
    processor, config = _qwen3_vl()
    rope = {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [24, 20, 20], "mrope_interleaved": True}
    text = {"vocab_size": 151_936, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 28}
    heads = {"num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 1 << 18}
    vision = {"depth": 24, "hidden_size": 1024, "intermediate_size": 4096, "num_heads": 16, "out_hidden_size": 2048}
    config = hf.Qwen3VLConfig(
        text_config=_text(processor.tokenizer, **text, **heads, rope_parameters=rope),
        vision_config={**vision, "deepstack_visual_indexes": [5, 11, 17]},
        tie_word_embeddings=True,
        **{name: value for name, value in config.to_dict().items() if name.endswith("_token_id")},
    )
    torch.manual_seed(0)
    with torch.device(device):
        hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def save_tiny_adapter(base, folder, seed=0):
    """A LoRA adapter with random, non-zero weights. Returns the model that it was saved from."""
    import peft

    torch.manual_seed(seed)
    config = peft.LoraConfig(r=4, target_modules=r".*(language|text)_model.*\.(q|v|down)_proj", init_lora_weights=False)
    tuned = peft.get_peft_model(hf.AutoModelForImageTextToText.from_pretrained(base, use_kernels=False), config)
    tuned.save_pretrained(folder)
    return tuned.eval()

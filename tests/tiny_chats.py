"""Vision-language models of several families, tiny and with random weights. Each is saved in a folder."""

import torch
import transformers as tf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SPECIAL = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>", "<video>"]
SPECIAL += ["<open>", "<close>"]
COLOURS = ["red", "green", "blue", "yellow"]
TOKENS = ["?", "<s>", "</s>", *SPECIAL, "a", "b", "wall", *COLOURS]
START, END, PICTURE, VIDEO, OPEN, CLOSE = map(
    TOKENS.index, ["<s>", "</s>", "<image>", "<video>", "<open>", "<close>"]
)
SIZE = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = SIZE | {"vocab_size": len(TOKENS), "eos_token_id": END, "initializer_range": 0.2}
LLAMA = TEXT | {"num_key_value_heads": 2}
VISION = SIZE | {"image_size": 32, "patch_size": 8, "initializer_range": 0.2}
TEMPLATE = (
    "{% for it in messages[0].content %}{{ '<image>' if it.type == 'image' else it.text }} {% endfor %}"
)


def tokenizer(**named):
    """As Llama's does, it begins each text with a start token."""
    words = Tokenizer(models.WordLevel({it: at for at, it in enumerate(TOKENS)}, "?"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", START)])
    words.add_special_tokens(SPECIAL)
    return tf.PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<s>", eos_token="</s>", **named)


def _saved(folder, config, processor):
    torch.manual_seed(0)
    model = tf.AutoModelForImageTextToText.from_config(config)
    for weights in model.parameters():  # some start at zero, and would hide the pictures
        weights.data += 0.1 * torch.randn_like(weights)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def llava(folder, template=TEMPLATE):
    config = tf.LlavaConfig(vision_config=VISION, text_config=LLAMA, image_token_index=PICTURE)
    pictures = tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    return _saved(folder, config, tf.LlavaProcessor(pictures, tokenizer(), 8, "full", template))


def smolvlm(folder):
    config = tf.SmolVLMConfig(
        vision_config=VISION, text_config=LLAMA | {"pad_token_id": 0}, image_token_id=PICTURE, pad_token_id=0
    )
    side = {"longest_edge": 32}
    pictures = tf.SmolVLMImageProcessor(size=side, max_image_size=side, do_image_splitting=False)
    processor = tf.SmolVLMProcessor(pictures, tokenizer(), tf.SmolVLMVideoProcessor(), 4, TEMPLATE)
    return _saved(folder, config, processor)


def gemma3(folder):
    """A picture's tokens all see each other."""
    text = LLAMA | {"head_dim": 16, "sliding_window": 8}
    config = tf.Gemma3Config(
        vision_config=VISION, text_config=text, mm_tokens_per_image=4, image_token_index=PICTURE
    )
    words = tokenizer(image_token="<image>", boi_token="<open>", eoi_token="<close>")
    pictures = tf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    return _saved(folder, config, tf.Gemma3Processor(pictures, words, TEMPLATE.replace("image>", "open>"), 4))


def _qwen(folder, kind, processor, videos, vision):
    """Tokens are numbered by row and column."""
    rope = {"rope_type": "default", "rope_theta": 100, "mrope_section": [2, 3, 3]}
    config = kind(
        vision_config=vision | {"depth": 2, "num_heads": 2, "patch_size": 8},
        text_config=LLAMA | {"head_dim": 16, "rope_parameters": rope},
        **{"image_token_id": PICTURE, "video_token_id": VIDEO, "vision_start_token_id": OPEN},
    )
    pictures = tf.Qwen2VLImageProcessor(patch_size=8, size={"shortest_edge": 256, "longest_edge": 4096})
    words = tokenizer(image_token="<image>", video_token="<video>")
    template = TEMPLATE.replace("<image>", "<open><image><close>")
    return _saved(folder, config, processor(pictures, words, videos(), template))


def qwen2_vl(folder):
    vision = {"embed_dim": 32, "hidden_size": 32}
    return _qwen(folder, tf.Qwen2VLConfig, tf.Qwen2VLProcessor, tf.Qwen2VLVideoProcessor, vision)


def qwen3_vl(folder):
    """The language model's first layer gets further tokens."""
    vision = {"hidden_size": 32, "intermediate_size": 32, "out_hidden_size": 32}
    vision |= {"num_position_embeddings": 16, "deepstack_visual_indexes": [0]}
    return _qwen(folder, tf.Qwen3VLConfig, tf.Qwen3VLProcessor, tf.Qwen3VLVideoProcessor, vision)

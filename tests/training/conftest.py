import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from lfan.data.drawn.shapes import CHOICES

CROP = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """The folder of a CLIP with random weights, whose tokenizer knows the drawn clips' words."""
    folder = tmp_path_factory.mktemp("clip")
    words = ["?", *(word for options in CHOICES.values() for word in options), "<end>"]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    end = len(words) - 1
    tokenizer.post_processor = processors.TemplateProcessing("$A <end>", special_tokens=[("<end>", end)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.CLIPConfig(
        text_config=TOWER | {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": end},
        vision_config=TOWER | {"image_size": 32, "patch_size": 16},
        projection_dim=12,
    )
    transformers.CLIPModel(config).save_pretrained(folder)
    transformers.CLIPImageProcessor(**CROP).save_pretrained(folder)
    return str(folder)

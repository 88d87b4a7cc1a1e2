"""Vision-language models of transformers as captioners: a published one, and tiny random ones."""

import json

import pytest
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import pipeline

import lfan
from lfan.runtime.errors import LfanError
from lfan.server.attention import attention_view
from tests.builders import require_hub_model
from tests.inference.scenes import numbered_scenes

MODEL, PROMPT = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "What colour is the square?"


def test_it_answers_the_prompt_as_transformers_own_pipeline_does(cli, tmp_path):
    require_hub_model(MODEL)
    (picture := Image.new("RGB", (64, 64), "white")).paste("red", (12, 12, 52, 52))
    picture.save(file := tmp_path / "wall.png")
    settings = ["frames=1", "max_tokens=8", "mixed_precision=false"]
    result = cli("caption", file, "--model", MODEL, "--prompt", PROMPT, "--format", "json", *settings)

    reference = pipeline("image-text-to-text", MODEL, dtype="float32", device="cpu")
    reference.processor.image_processor.do_image_splitting = False
    content = [{"type": "image", "image": picture}, {"type": "text", "text": PROMPT}]
    (answer,) = reference(
        text=[{"role": "user", "content": content}], max_new_tokens=8, return_full_text=False
    )
    assert json.loads(result.out) == [
        {"video_id": "wall", "caption": answer["generated_text"].strip(), "keywords": []}
    ]
    assert "red" in result.out.lower()


def test_another_model_refuses_a_prompt(trained):
    with pytest.raises(LfanError, match="Only a vision-language model takes a prompt"):
        lfan.Captioner.from_pretrained(trained.run, prompt=PROMPT)


SIZE = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT, VISION = SIZE | {"vocab_size": 8}, SIZE | {"image_size": 32, "patch_size": 16}
TEMPLATE = (
    "{% for it in messages[0].content %}{{ '<image>' if it.type == 'image' else it.text }} {% endfor %}"
)
SCENE = numbered_scenes(9)[8]


def tokenizer():
    """As Llama's does, it begins each text with a start token."""
    words = Tokenizer(
        models.WordLevel({it: at for at, it in enumerate(["?", "<s>", "</s>", "<image>"])}, "?")
    )
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, bos_token="<s>", eos_token="</s>", additional_special_tokens=["<image>"]
    )


def llava(folder, template=TEMPLATE):
    config = transformers.LlavaConfig(
        vision_config=VISION, text_config=TEXT | {"num_key_value_heads": 2}, image_token_index=3
    )
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    pictures = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    transformers.LlavaProcessor(pictures, tokenizer(), 16, "full", template).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("start", ["", "{{ bos_token }}"])
def test_the_model_is_given_one_start_token(tmp_path, monkeypatch, start):
    given, network = [], transformers.LlavaForConditionalGeneration
    generate = network.generate
    monkeypatch.setattr(network, "generate", lambda self, **it: given.append(it) or generate(self, **it))
    captioner = lfan.Captioner.from_pretrained(llava(tmp_path, start + TEMPLATE), overrides=["max_tokens=2"])
    captioner.caption(SCENE)
    assert given[0]["input_ids"][0].tolist().count(1) == 1
    assert (captioner.caption(SCENE * 0), len(given)) == ("the picture is blank", 1)


def test_the_demo_page_asks_it_for_no_attention(tmp_path):
    Image.fromarray(SCENE).save(file := tmp_path / "a.png")
    assert attention_view(lfan.Captioner.from_pretrained(llava(tmp_path / "model")), file, "any") is None


def test_missing_weights_are_refused(tmp_path):
    weights = load_file(file := llava(tmp_path) / "model.safetensors")
    save_file({name: it for name, it in weights.items() if "projector" not in name}, file)
    with pytest.raises(LfanError, match=r"lacks .*projector"):
        lfan.Captioner.from_pretrained(tmp_path)


def blip(folder):
    config = transformers.BlipConfig(text_config=TEXT, vision_config=VISION)
    transformers.BlipForConditionalGeneration(config).save_pretrained(folder)
    transformers.BlipProcessor(transformers.BlipImageProcessor(), tokenizer()).save_pretrained(folder)


def siglip(folder):
    config = transformers.SiglipConfig(text_config=TEXT, vision_config=VISION)
    transformers.SiglipModel(config).save_pretrained(folder)
    transformers.SiglipProcessor(transformers.SiglipImageProcessor(), tokenizer()).save_pretrained(folder)


def lfm2(folder):
    transformers.Lfm2ForCausalLM(transformers.Lfm2Config(**TEXT, num_key_value_heads=2)).save_pretrained(
        folder
    )


def mamba(folder):
    transformers.MambaForCausalLM(
        transformers.MambaConfig(vocab_size=8, hidden_size=8, num_hidden_layers=1)
    ).save_pretrained(folder)


def blind(folder):
    llava(folder, "{{ messages[0].content[-1].text }}")


@pytest.mark.parametrize("family", [blip, siglip, lfm2, mamba, blind])
def test_a_family_that_cannot_caption_gets_one_message(cli, tmp_path, family):
    family(tmp_path / "model")
    Image.fromarray(SCENE).save(tmp_path / "a.png")
    result = cli("caption", tmp_path / "a.png", "--model", tmp_path / "model")
    assert (result.code, result.out, len(result.err.splitlines())) == (1, "", 1)
    assert ("holds no trained model" if family in (lfm2, mamba) else "cannot caption videos") in result.err


def test_its_listings_keep_their_settings(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(llava(tmp_path / "model").parent)
    Image.fromarray(SCENE).save("a.png")
    cli("caption", "a.png", "--model", "model", "--format", "jsonl", "--out", "out", "max_tokens=2")
    assert json.loads((tmp_path / "out").read_text())["settings"] == "24847ca09435"  # as format 1 has it

"""Vision-language models of transformers as captioners: a published one, and tiny random ones."""

import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import pipeline

import lfan
from lfan.runtime.errors import LfanError
from lfan.server.attention import attention_view
from tests.builders import require_hub_model
from tests.inference.scenes import numbered_scenes
from tests.tiny_chats import (
    END,
    START,
    TEMPLATE,
    TEXT,
    VISION,
    gemma3,
    llava,
    qwen2_vl,
    qwen3_vl,
    smolvlm,
    tokenizer,
)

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


SCENE = numbered_scenes(9)[8]


@pytest.mark.parametrize("family", [llava, smolvlm, gemma3, qwen2_vl, qwen3_vl])
def test_each_family_answers_as_it_does_in_transformers(tmp_path, family):
    changes = ["frames=2", "size=32", "max_tokens=6", "mixed_precision=false"]
    captioner = lfan.Captioner.from_pretrained(family(tmp_path), overrides=changes, prompt="a: b")
    model = transformers.AutoModelForImageTextToText.from_pretrained(tmp_path)
    processor = transformers.AutoProcessor.from_pretrained(tmp_path)
    clips = np.random.default_rng(0).integers(0, 256, (3, 2, 32, 32, 3), np.uint8)
    for frames, result in zip(clips, captioner.caption_many(clips), strict=True):
        content = [{"type": "image", "image": Image.fromarray(each)} for each in frames]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": [*content, {"type": "text", "text": "a: b"}]}],
            **{"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"},
        )
        answer = model.generate(
            **inputs, max_new_tokens=7, min_new_tokens=1, output_logits=True, return_dict_in_generate=True
        )
        tokens = answer.sequences[0, -len(answer.logits) :]
        tokens[-1] = END
        chances = torch.cat(answer.logits).log_softmax(dim=-1).gather(1, tokens[:, None])
        assert result.caption == processor.decode(tokens, skip_special_tokens=True)
        assert result.alternatives[0].score == pytest.approx(chances.sum().item(), abs=0.02)


@pytest.mark.parametrize("start", ["", "{{ bos_token }}"])
def test_the_model_is_given_one_start_token(tmp_path, start):
    captioner = lfan.Captioner.from_pretrained(llava(tmp_path, start + TEMPLATE), overrides=["max_tokens=2"])
    given, decoder = [], captioner._network.decoder
    decoder.language.get_input_embeddings().register_forward_pre_hook(lambda _, ids: given.extend(ids))
    assert (captioner.caption(SCENE * 0), given) == ("the picture is blank", [])
    captioner.caption(SCENE)
    assert given[0][0].tolist().count(START) == 1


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

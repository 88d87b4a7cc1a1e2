"""A vision-language model of transformers as a captioner, with its published weights."""

import json

import pytest
from PIL import Image
from transformers import pipeline

import lfan
from lfan.runtime.errors import LfanError
from tests.builders import require_hub_model

MODEL, PROMPT = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "What colour is this picture?"


def test_it_answers_the_prompt_as_transformers_own_pipeline_does(cli, tmp_path):
    require_hub_model(MODEL)
    (picture := Image.new("RGB", (64, 64), "red")).save(file := tmp_path / "wall.png")
    settings = ["frames=1", "max_tokens=8", "mixed_precision=false"]
    result = cli("caption", file, "--model", MODEL, "--prompt", PROMPT, "--format", "json", *settings)

    reference = pipeline("image-text-to-text", MODEL, dtype="float32", device="cpu")
    reference.processor.image_processor.do_image_splitting = False
    content = [{"type": "image", "image": picture}, {"type": "text", "text": PROMPT}]
    (answer,) = reference(
        text=[{"role": "user", "content": content}], max_new_tokens=8, return_full_text=False
    )
    assert json.loads(result.out) == [{"video_id": "wall", "caption": answer["generated_text"].strip()}]
    assert "red" in result.out.lower()


def test_another_model_refuses_a_prompt(trained):
    with pytest.raises(LfanError, match="Only a vision-language model takes a prompt"):
        lfan.Captioner.from_pretrained(trained.run, prompt=PROMPT)

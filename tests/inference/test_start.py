"""What a process loads and sets before its first caption."""

import os
import subprocess
import sys

import transformers

import lfan

HEAVY = {
    "transformers",
    "accelerate",
    "torch_geometric",
    "h5py",
    "matplotlib",
    "torch._dynamo",
    "sympy",
    "cv2",
}


def test_a_siglip_model_starts_without_heavy_libraries_and_its_threads_sleep(drawn, tmp_path):
    size = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.SiglipConfig(text_config=size, vision_config=size | {"image_size": 32})
    transformers.SiglipModel(config).save_pretrained(backbone := tmp_path / "siglip")
    (backbone / "preprocessor_config.json").write_text(
        '{"resample": 2, "rescale_factor": 0.004, "image_mean": 0.5, "image_std": 0.5}'
    )
    part = {"type": "transformer", "width": 8, "heads": 2, "layers": 1}
    experiment = {
        "data": {
            "annotations": str(drawn / "captions.jsonl"),
            "videos": str(drawn),
            "store": str(tmp_path / "s"),
        },
        "recipe": {"frames": 2, "streams": {"appearance": {"type": "siglip", "model": str(backbone)}}},
        "model": {"encoder": part, "decoder": part},
        "training": {"epochs": 1},
    }
    run = lfan.train(experiment, out=tmp_path / "run", meteor=False).run

    variables = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lfan", "caption", drawn / "test0000.mp4", "--model", run],
        env=variables | {"OMP_DISPLAY_ENV": "verbose"},
        check=True,
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert imported & {"torch", *HEAVY} == {"torch"}
    if "GOMP_SPINCOUNT" in done.stderr:  # torch uses other OpenMP libraries on macOS and Windows
        assert "GOMP_SPINCOUNT = '0'" in done.stderr

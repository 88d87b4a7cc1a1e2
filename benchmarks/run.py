"""Time lfan and a baseline in turn, each in a fresh process. Needs LFAN_DATA, and an idle machine.

python benchmarks/run.py NAME [--json] [--seconds 7] [--device cpu] [--precision float32] [--profile]
python benchmarks/run.py caption [--clips 40] [--turns 3] [--against COMMIT] [--model NAME_OR_DIR]...
"""

import argparse
import json
import os
import platform
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context
from multiprocessing.managers import BaseManager

import torch
from speed import captioning, cider, extraction, models
from speed.side import Side
from speed.work import Setting, Work

from lfan.runtime.devices import has_bfloat16, pick_device

TURNS = 3  # the sides alternate, so that a drift in the machine's speed touches both
Build = Callable[[Setting], Work]
BENCHMARKS: dict[str, tuple[str, Build, Build]] = {
    **{
        f"{task}-{paper}": (unit, partial(ours, paper), partial(baseline, paper))
        for task, unit, ours, baseline in [
            ("train", "captions/s", models.training, models.peer_training),
            ("search", "clips/s", models.searching, models.peer_searching),
        ]
        for paper in ("lfan", "st2")
    },
    "cider": ("captions/s", cider.prepared, cider.coco),
    "extract": ("clips/s", extraction.files_to_store, extraction.backbones_alone),
}


class Processes(BaseManager):
    pass


Processes.register("Side", Side)


def machine(device: torch.device) -> dict[str, object]:
    gpu = torch.cuda.get_device_name(device) if device.type == "cuda" else None
    cpu = f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {os.cpu_count()} cores"
    return {"cpu": cpu, "gpu": gpu, "threads": torch.get_num_threads(), "torch": torch.__version__}


def show(result: dict[str, object], as_json: bool) -> None:
    print(json.dumps(result) if as_json else "\n".join(f"{key}: {it}" for key, it in result.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*BENCHMARKS, "caption"])
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seconds", type=float, default=7, help="the least length of each timed turn")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], help="the faster one by default")
    parser.add_argument("--profile", action="store_true", help="add each operator's share of lfan's time")
    parser.add_argument("--plain-allocator", action="store_true", help="give freed memory back at once")
    parser.add_argument("--plain-products", action="store_true", help="leave float32 products to MKL")
    parser.add_argument("--clips", type=int, default=40, help="the size of the folder to caption")
    parser.add_argument("--against", help="a commit whose `lfan caption` is the other side")
    parser.add_argument("--model", action="append", default=[], help="a further side, such as an export")
    parser.add_argument("--turns", type=int, default=TURNS)
    options = parser.parse_args()
    device = pick_device(options.device)
    if options.name == "caption":
        figures = captioning.compare(
            options.clips, options.turns, options.device, options.against, options.model
        )
        show({"name": options.name, **figures, "machine": machine(device)}, options.json)
        return
    precision = options.precision or ("bfloat16" if has_bfloat16(device) else "float32")
    if precision == "bfloat16" and not has_bfloat16(device):
        parser.error("this hardware has no bfloat16")
    setting = plain = Setting(device, precision == "bfloat16", options.seconds)

    unit, fast, slow = BENCHMARKS[options.name]
    if of_models := options.name.startswith(("train", "search")):
        setting = setting._replace(
            reuses_memory=not options.plain_allocator, fast_products=not options.plain_products
        )
        plain = plain._replace(bfloat16=False)
    with Processes(ctx=get_context("spawn")) as first, Processes(ctx=get_context("spawn")) as second:
        sides = first.Side(fast, setting, of_models), second.Side(slow, plain, of_models)
        for side in options.turns * sides:
            side.take_turn()
        ours, baseline = sides[0].result(options.profile), sides[1].result(False)
    result = {"name": options.name, "unit": unit, "precision": precision, "lfan": ours, "baseline": baseline}
    result |= {"ratio": ours["rate"] / baseline["rate"], "machine": machine(device)}
    show(result, options.json)


if __name__ == "__main__":
    main()

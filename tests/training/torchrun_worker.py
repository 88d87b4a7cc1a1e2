"""What each process of `test_torchrun.py` does. Starting them is slow, so one launch serves every test."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import torch

import lfan
from lfan.checkpoint.run_folder import Run
from lfan.cli import main
from lfan.decoding.search import sample
from lfan.features.featurizer import Featurizer
from lfan.features.store.folder import StoreReader
from lfan.kinds.network import Network
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.training.learner import Gradients


class Stop(Exception):
    pass


def first_step(experiment, overrides, out):
    """The gradients and BatchNorm's statistics, as they are when the optimiser is first called."""
    found, accumulate = {}, Gradients.__call__

    def stop(gradients, parts):
        accumulate(gradients, parts)
        found.update({name: each.grad for name, each in gradients.learner.named_weights().items()})
        found.update(gradients.learner.model.named_buffers())
        raise Stop

    def sample_alike(decoder, encoded, config, draws):
        fixed = torch.rand(len(draws), 1, draws.shape[-1], generator=torch.Generator().manual_seed(0))
        return sample(decoder, encoded, config, fixed)

    with (
        patch.object(Gradients, "__call__", stop),
        patch("lfan.training.objectives.self_critical.sample", sample_alike),
        suppress(Stop),
    ):
        lfan.train(experiment, overrides, out=out)
    return found


def message_of(work):
    try:
        work()
    except LfanError as error:
        return str(error)


def work(folder, experiment, gradient_cases):
    def train(name, *overrides):
        settings = ["training.epochs=2", f"data.store={folder / 'shared'}", *overrides]
        return lfan.train(experiment, settings, out=folder / name, meteor=False)

    def watch(owner, name):
        return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))

    seen, save_state, read = {}, Run.save_state, StoreReader.read
    with (
        watch(Featurizer, "start") as extracted,
        watch(Run, "save_state") as saved,
    ):
        seen["trained"] = vars(train("whole").test)
    seen["extracted"], seen["saved"] = extracted.call_count, saved.call_count

    def save_and_fail(run, state):
        save_state(run, state)
        raise LfanError("The disk is full.")

    with patch.object(Run, "save_state", save_and_fail):
        seen["main's error"] = message_of(lambda: train("resumed"))
    train("resumed")

    with watch(Network, "rank") as captioned:
        seen["evaluated"] = vars(lfan.evaluate(folder / "jolted", meteor=False))
    seen["captioned"] = [name for call in captioned.call_args_list for name in call.args[-1]]

    quick = ["training.epochs=1", "training.folds=2", "device=cpu"]
    tuned = lfan.finetune(
        "clips", "captions.csv", model="start", out=folder / "tuned-together", overrides=quick, meteor=False
    )
    seen["tuned"] = tuned.test.captions
    seen["small batch"] = message_of(lambda: train("small", "training.videos_per_batch=1"))
    seen["exploded"] = message_of(lambda: train("exploded", "training.lr=1e30"))
    seen["gradients"] = {name: first_step(*case, folder / name) for name, case in gradient_cases.items()}
    torch.save(seen, folder / f"{processes.rank()}.pt")

    def read_or_fail(reader, video_id):
        if video_id != "train0000" and processes.rank() == 1:
            raise LfanError("A shard is damaged.")
        return read(reader, video_id)

    sys.argv = ["lfan", "evaluate", str(folder / "whole"), "--no-meteor", "--json"]
    with suppress(SystemExit):
        main()
    sys.argv = ["lfan", "train", experiment, "training.cache_mib=0", "--out", str(folder / "damaged")]
    with patch.object(StoreReader, "read", read_or_fail):
        main()


if __name__ == "__main__":
    work(Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3]))

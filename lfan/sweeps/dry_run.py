"""What a sweep will take: each variant is rehearsed once, and counted for each run that is unfinished."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from lfan.checkpoint.run_folder import Run
from lfan.runtime import processes
from lfan.sweeps.cost import measure_cost
from lfan.sweeps.plan import blaming, plan_sweep, sweep_folder
from lfan.training.dry_run.estimate import Estimate
from lfan.training.dry_run.rehearsal import rehearsing

log = logging.getLogger(__name__)


@processes.together()
def estimate_sweep(
    file: str | Path, overrides: Sequence[str] = (), *, out: str | Path | None = None, meteor: bool = True
) -> Estimate:
    """Check every variant's data and weights, and estimate what `sweep` would take. No run is written."""
    folder = sweep_folder(Path(file), overrides, out)
    _, cells = plan_sweep(Path(file), overrides, folder)
    variant_of = {cell.run: cell.variant for cell in reversed(cells) if not Run(cell.run).metrics.exists()}
    with rehearsing(folder, meteor) as rehearsal:
        for variant, experiment in {cell.variant: cell.experiment for cell in cells}.items():
            log.info("Trying %s.", variant)
            runs = [Run(run) for run, first in variant_of.items() if first == variant]
            with blaming(variant):
                experiment.load_plugins()
                network, search, dataset = rehearsal.add(experiment.with_store(), runs, extra_starts=1)
            with suppress(Exception):  # a sweep goes on without a caption's cost
                rehearsal.watch.time(
                    "scoring", len(runs), partial(measure_cost, network.cpu(), search, dataset)
                )
            del network  # before the next is built
    return rehearsal.estimate

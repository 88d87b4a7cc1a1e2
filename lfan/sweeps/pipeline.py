"""Running a sweep: check every variant, train what is unfinished, and write the table."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.config.paths import data_root
from lfan.data.manifest import Dataset
from lfan.io.files import exclusive, write_json
from lfan.metrics import SCORERS
from lfan.metrics.scoring import scorer_for
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError
from lfan.runtime.extras import require_extra
from lfan.sign.pipeline import density
from lfan.sweeps.cost import caption_cost
from lfan.sweeps.files import HEADER, Header, claim_table, read_header, write_table
from lfan.sweeps.papers import quote
from lfan.sweeps.plan import Cell, blaming, plan_sweep, reason_of, sweep_folder
from lfan.sweeps.summary import Outcome, summarise
from lfan.sweeps.table import Table
from lfan.training.initial import initialise, random_model
from lfan.training.pipeline import train_experiment
from lfan.training.preparation import check_features, check_sources, plan_data
from lfan.training.resuming import require_same_sources

TEST_COLUMNS = ("BLEU-1", "BLEU-4", "METEOR", "ROUGE-L", "CIDEr", "skipped_videos", "leaked_videos")
NOT_COLUMNS = ("BLEU-2", "BLEU-3")  # any other score follows the columns above

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepResult:
    folder: Path
    table: Table
    failed: dict[str, str]  # reasons, by "variant, seed N"


@processes.together()
def sweep(
    file: str | Path,
    overrides: Sequence[str] = (),
    *,
    out: str | Path | None = None,
    meteor: bool = True,
    jobs: int | None = None,
    slurm: Sequence[str] = (),
) -> SweepResult:
    """Train every variant with every seed and write `table.json`, `.md`, `.csv` and `.tex` to `out`.

    Finished runs are skipped and unfinished ones resumed. A run that fails is reported, and the rest go on.
    `overrides` apply to every variant, or replace the sweep's `base` or `seeds`. Runs are trained in this
    process, unless `jobs` says how many local processes to use, or `slurm` has sbatch's settings, such as
    `partition=gpu`.
    """
    if processes.count() > 1:
        raise LfanError("A sweep does not run under torchrun. Start it by itself, with --jobs or --slurm.")
    folder = sweep_folder(Path(file), overrides, out)
    if (folder / HEADER).exists():
        read_header(folder)  # it refuses a newer format
    config, cells = plan_sweep(Path(file), overrides, folder)
    quoted = quote(config.paper, {cell.variant: cell.experiment.data for cell in cells}, Path(file).parent)
    baseline, elsewhere = config.baseline or cells[0].variant, None
    if slurm or jobs is not None:
        require_extra("slurm", "A sweep with --jobs or --slurm", "submitit")
        from lfan.sweeps.jobs import Jobs  # submitit reconfigures logging when it is imported

        elsewhere = Jobs(folder / "jobs", jobs, slurm)
    with exclusive(folder):
        claim_table(folder)
        datasets = _prepare(cells, folder, check_devices=not slurm)
        write_json(folder / HEADER, Header(baseline=baseline, runs=[it.listed for it in cells]).model_dump())
        reasons = elsewhere.train(_unfinished(cells, datasets), meteor) if elsewhere else {}

        outcomes, failed = {cell.variant: list[Outcome]() for cell in cells}, {}
        for number, cell in enumerate(cells, start=1):
            log.info("Run %d of %d: %s", number, len(cells), label := cell.listed.label)
            try:
                if cell.run not in reasons:
                    outcome = _finish(cell, datasets[cell.variant], config.density, meteor)
                    outcomes[cell.variant].append(outcome)
            except Exception as error:  # out of memory, or a fault in someone's own part
                reasons[cell.run] = reason_of(error)
            if cell.run in reasons:
                failed[label] = reasons[cell.run]
                log.error("%s failed: %s", label, failed[label])

        scoring = next(cell.experiment.scoring for cell in cells if cell.variant == baseline)
        table = summarise(outcomes, baseline, SCORERS[scoring.type].main_metric, len(config.seeds))
        table = replace(table, rows=[replace(row, paper=quoted.get(row.variant)) for row in table.rows])
        write_table(folder, table)
    for note in table.notes():
        log.info("%s", note)
    return SweepResult(folder, table, failed)


def _unfinished(cells: Sequence[Cell], datasets: Mapping[str, Dataset]) -> list[Cell]:
    """One cell for each run that needs work."""
    by_run: dict[Path, Cell] = {}
    for cell in cells:
        with suppress(LfanError):  # a damaged run is reported with the other failures
            if not Run(cell.run).is_finished(datasets[cell.variant]):
                by_run.setdefault(cell.run, cell)
    return list(by_run.values())


def _prepare(cells: Sequence[Cell], folder: Path, check_devices: bool) -> dict[str, Dataset]:
    """Check every variant and extract its features. The cheap checks all come before any extraction."""
    experiments, root = {cell.variant: cell.experiment for cell in cells}, data_root()
    plans, datasets, to_begin = {}, {}, {it.variant for it in cells if not Run(it.run).state.exists()}
    for variant, experiment in experiments.items():
        with blaming(variant):
            if check_devices:  # the machine that submits jobs often has no GPU
                pick_device(experiment.device)
            experiment.load_plugins()
            plans[variant] = plan_data(experiment, root, folder)
            if variant in to_begin:
                check_sources(experiment, plans[variant], root)
    for variant, experiment in experiments.items():
        with blaming(variant):
            experiment.load_plugins()
            dataset = datasets[variant] = plans[variant].extract(experiment.device)
            check_features(dataset, experiment.model)
            if variant in to_begin:
                initialise(random_model(experiment, dataset), experiment, dataset, root)
    return datasets


def _finish(cell: Cell, dataset: Dataset, with_density: bool, meteor: bool) -> Outcome:
    cell.experiment.load_plugins()  # two variants' files may use one name
    if not (run := Run(cell.run)).is_finished(dataset):
        train_experiment(cell.experiment, run, meteor)
    require_same_sources(run, cell.experiment, data_root())

    scorer = scorer_for(cell.experiment.scoring, dataset.splits["test"], captions := run.captions("test"))
    metric, scores = scorer.main_metric, run.scores()
    columns = [*TEST_COLUMNS, metric, *(name for name in scores["test"] if name not in NOT_COLUMNS)]
    figures = {f"validation {metric}": scores["validation"][metric]}
    figures |= {name: scores["test"][name] for name in columns if name in scores["test"]}
    if with_density:
        try:
            it = density(run.path)
            figures |= {"SDR": it.sdr, "rank": it.effective_rank, "gloss accuracy": it.gloss_accuracy}
        except LfanError as error:
            log.warning("%s has no SDR. %s", cell.variant, error)
    try:
        cost = caption_cost(run, dataset)
    except Exception as error:  # someone's own part may run only on a GPU; its scores still count
        cost = None
        log.warning("%s has no cost for a caption. %s", cell.variant, reason_of(error))
    parameters, seconds = Checkpoint.read(run.model).parameter_count(), sum(it.seconds for it in run.epochs())
    return Outcome(figures, parameters, seconds, scorer, scorer.statistics(captions), cost)

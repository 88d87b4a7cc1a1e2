"""Which variant leads, and whether beyond noise, in words."""

from collections.abc import Callable

from lfan.sweeps.summary import Difference, Row
from lfan.sweeps.table import Table


def verdict(table: Table, compare: Callable[[str, str], Difference | None]) -> str:
    """The rows must share a scorer. `compare` gives a variant's gain on another that isn't the baseline."""
    scored = [row for row in table.rows if table.metric in row.figures]
    leader, *rest = sorted(scored, key=lambda row: -row.figures[table.metric].mean)
    best = leader.figures[table.metric].mean
    score = f"a test {table.metric} of {best:.1f}"
    if not rest:
        return f"“{leader.variant}” has {score}, and nothing to be compared with."
    if level := [row for row in rest if row.figures[table.metric].mean == best]:
        return f"No variant leads: “{leader.variant}” and “{level[0].variant}” both have {score}."

    sentences = [f"“{leader.variant}” leads, with {score}."]
    rivals = [rest[0], *(row for row in rest[1:] if row.variant == table.baseline)]
    for rival in rivals:
        if gain := _gain(leader, rival, table.baseline, compare):
            role = "the baseline" if rival.variant == table.baseline else "the next best"
            sentences.append(
                f"Its lead of {gain.mean:.1f} over {role}, “{rival.variant}”, is "
                f"{'beyond' if gain.low > 0 else 'within'} noise "
                f"(95% interval {gain.low:+.1f} to {gain.high:+.1f})."
            )
    if min(row.finished for row in [leader, *rivals]) == 1:
        sentences.append("With one seed, that noise leaves out the luck of training.")
    return " ".join(sentences)


def _gain(
    leader: Row, rival: Row, baseline: str, compare: Callable[[str, str], Difference | None]
) -> Difference | None:
    """Gains on the baseline are the table's own, so that the sentence and the table agree."""
    if rival.variant == baseline:
        return leader.difference
    if leader.variant == baseline:
        loss = rival.difference
        return loss and Difference(-loss.mean, -loss.high, -loss.low)
    return compare(leader.variant, rival.variant)

"""Asking Slurm whether jobs have ended."""

from submitit.slurm.slurm import SlurmInfoWatcher

SECONDS_BETWEEN_QUERIES = 30  # at most; Slurm forgets an ended job after five minutes by default
FORGOTTEN = "FORGOTTEN"
# A job that is pre-empted and queued again is PENDING. PREEMPTED is one that the cluster won't run again.
ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"}
ENDED |= {"PREEMPTED", "TIMEOUT", FORGOTTEN}


class QueueWatcher(SlurmInfoWatcher):
    """Asks `squeue`, which every cluster has.

    submitit asks `sacct`. On a cluster without accounting it would wait forever for a job that was cancelled
    or killed. It also takes a suspended job for an ended one.
    """

    def __init__(self) -> None:
        super().__init__(delay_s=SECONDS_BETWEEN_QUERIES)

    def _make_command(self) -> list[str]:
        return ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i %T"]

    def read_info(self, string: bytes | str) -> dict[str, dict[str, str]]:
        lines = (string.decode() if isinstance(string, bytes) else string).splitlines()
        states = {job: FORGOTTEN for job in self._info_dict if not self.is_done(job, mode="cache")}
        states |= {job: state for job, _, state in (line.partition(" ") for line in lines)}
        return {job: {"State": state} for job, state in states.items()}

    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return self.get_state(job_id, mode) in ENDED

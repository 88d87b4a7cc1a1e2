"""Load `lfan serve` with many clients on loopback, check every answer, and print the rate and latencies.

    python benchmarks/serving.py FOLDER_OF_CLIPS [--model RUN] [--clients 16] [--seconds 120]

An answer must be the caption that `lfan caption` gives for that clip, or a refusal with its reason. Now and
then a client sends a file that is no video, or one that is too large, or leaves without its answer.
The exit status is 1 if an answer is wrong, memory grows, or an upload is left behind.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import psutil  # type: ignore[import-untyped]
import typer

from lfan.video.discovery import find_videos

LFAN = [sys.executable, "-m", "lfan"]
BOUNDARY = "5c1e0a7d9b3f4e62a8d07f1c6b2e9a34"
KINDS = {"clip": 0.91, "junk": 0.03, "too large": 0.03, "abandoned": 0.03}
REFUSED_WITH = {"junk": 422, "too large": 413}
MOST_GROWTH = 1.05  # from the run's second quarter to its last; the first is for the allocator to settle


@dataclass(frozen=True)
class Load:
    address: str
    captions: dict[Path, str]
    limit_mb: int
    until: float

    def client(self, number: int) -> list[tuple[str, float]]:
        """Each request's outcome and seconds."""
        chance, outcomes = random.Random(number), []
        while (started := time.monotonic()) < self.until:
            (kind,) = chance.choices(list(KINDS), list(KINDS.values()))
            try:
                outcome = self._request(kind, chance.choice(list(self.captions)))
            except (OSError, HTTPException, ValueError) as error:
                outcome = f"WRONG: {kind} got {error!r}"
            outcomes.append((outcome, time.monotonic() - started))
            if outcome == "refused: busy":
                time.sleep(1)
        return outcomes

    def _request(self, kind: str, clip: Path) -> str:
        if kind == "too large":
            content = bytes(self.limit_mb * 2**20 + 1)
        else:
            content = b"junk" if kind == "junk" else clip.read_bytes()
        head = f'Content-Disposition: form-data; name="video"; filename="clip{clip.suffix}"'
        body = b"".join([f"--{BOUNDARY}\r\n{head}\r\n\r\n".encode(), content, f"\r\n--{BOUNDARY}--".encode()])
        with closing(HTTPConnection(urlsplit(self.address).netloc, timeout=300)) as connection:
            form = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
            connection.request("POST", "/v1/captions", body, form)
            if kind == "abandoned":
                time.sleep(0.05)  # long enough to be queued
                return kind
            response = connection.getresponse()
            status, answer = response.status, json.load(response)
        if (kind, status, answer.get("caption")) == ("clip", 200, self.captions[clip]):
            return "captioned"
        if status in (503, REFUSED_WITH.get(kind)) and answer.get("detail"):
            return f"refused: {'busy' if status == 503 else kind}"
        return f"WRONG: {kind} got {status} {answer}; {clip.name} is {self.captions[clip]!r}"


@contextmanager
def server(options: list[str], temporary: str) -> Iterator[tuple[str, psutil.Process]]:
    settings = {name: value for name, value in os.environ.items() if name != "LFAN_TOKEN"}
    command = [*LFAN, "serve", "--no-page", "--port", "0", *options]
    with subprocess.Popen(command, env=settings | {"TMPDIR": temporary}, stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and (address := process.stdout.readline().decode().strip())):
                sys.exit("The server did not start.")
            yield address, psutil.Process(process.pid)
        finally:
            process.terminate()


def wait_until_idle(address: str) -> None:
    """Abandoned work may outlast the clients by a batch."""
    for _ in range(600):
        with urlopen(f"{address}healthz") as answer:
            if not json.load(answer)["requests"]:
                return
        time.sleep(0.1)


def main(
    folder: Path,
    model: str | None = None,
    clients: int = 16,
    seconds: float = 120,
    clips: int = 48,
    max_queue: int = 32,
) -> None:
    files = dict(sorted(find_videos(folder).items())[:clips])
    options = ["--model", model] if model else []
    command = [*LFAN, "caption", *map(str, files.values()), "--format", "json", *options]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    captions = {files[row["video_id"]]: row["caption"] for row in rows}
    if (distinct := len(set(captions.values()))) < 2:
        sys.exit("The model gives every clip the same caption, which would hide a mix-up.")
    limit_mb = max(file.stat().st_size for file in captions) // 2**20 + 1
    options += ["--max-upload-mb", str(limit_mb), "--max-queue", str(max_queue)]

    with TemporaryDirectory() as temporary, server(options, temporary) as (address, process):
        started, memory = time.monotonic(), []
        with ThreadPoolExecutor(clients) as pool:
            load = Load(address, captions, limit_mb, started + seconds)
            running = [pool.submit(load.client, number) for number in range(clients)]
            while wait(running, timeout=seconds / 200).not_done:
                memory.append(process.memory_info().rss / 2**20)
        took, outcomes = time.monotonic() - started, [each for done in running for each in done.result()]
        wait_until_idle(address)
        left = list(Path(temporary).glob("lfan-serve-*/*"))
        left += [Path(file.path) for file in process.open_files() if file.path.startswith(temporary)]

    counts = Counter(outcome for outcome, _ in outcomes)
    print(f"{clients} clients for {took:.0f} s, on {len(captions)} clips with {distinct} distinct captions")
    for outcome, count in counts.most_common():
        print(f"{count:7}  {outcome}")
    if latencies := [latency for outcome, latency in outcomes if outcome == "captioned"]:
        points = np.percentile(latencies, [50, 95, 99, 100])
        print(f"rate: {len(latencies) / took:.2f} captions a second")
        print("latency: median {:.2f} s, 95% {:.2f} s, 99% {:.2f} s, longest {:.2f} s".format(*points))
    quarters = [float(np.median(part)) for part in np.array_split(memory, 4)]
    print(f"memory by quarter: {', '.join(f'{each:.0f}' for each in quarters)} MiB; peak {max(memory):.0f}")
    print(f"uploads left behind: {len(left)}")

    faults = {
        "wrong answers": not latencies or any(outcome.startswith("WRONG") for outcome in counts),
        "memory grew": quarters[-1] > MOST_GROWTH * quarters[1],
        "uploads were left": left,
    }
    if found := [fault for fault, is_found in faults.items() if is_found]:
        sys.exit(f"FAILED: {', '.join(found)}")


if __name__ == "__main__":
    typer.run(main)

"""METEOR 1.5, computed by the jar that ships inside pycocoevalcap."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path

from lfan.runtime.errors import LfanError

# The timeout is generous, so that only a Java that hangs reaches it.
_START_SECONDS = 120.0
_SECONDS_PER_WORD = 0.001

_JAVA_OPTIONS = ["-Xmx2G", "-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US"]
_FINAL_SCORE = re.compile(r"^Final score: +(\d+\.\d+(?:E-\d+)?)$", re.MULTILINE)
_REMEDY = "Check that `java -version` works and that 2 GB of memory are free."


def java_available() -> bool:
    """Whether there is a `java` program on PATH."""
    return shutil.which("java") is not None


def meteor(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Return the corpus score, from 0 to 1, of tokenized predictions against the references of each."""
    if not predictions or len(predictions) != len(references) or not all(references):
        raise LfanError("METEOR needs at least one prediction, and at least one reference for each.")
    if not java_available():
        raise LfanError(
            "METEOR needs Java, and there is no `java` on PATH. "
            "Install a Java runtime, for example with `apt install default-jre-headless`."
        )
    # The jar needs the same number of references for each prediction. It scores against the best one, and
    # the first among equals, so padding with empty references changes nothing.
    count = max(len(group) for group in references)
    padded = [line for group in references for line in [*group, *[""] * (count - len(group))]]
    words = sum(len(line.split()) + 1 for line in [*predictions, *padded])
    arguments = ["predictions", "references", "-r", str(count), "-l", "en", "-norm"]
    try:
        with tempfile.TemporaryDirectory(prefix="lfan-meteor-") as folder:
            _write_lines(Path(folder, "predictions"), predictions)
            _write_lines(Path(folder, "references"), padded)
            return _run_jar(arguments, folder, timeout=_START_SECONDS + _SECONDS_PER_WORD * words)
    except OSError as error:
        raise LfanError(f"METEOR's input cannot be written: {error}. Make room, or set TMPDIR.") from error


def _write_lines(path: Path, captions: Iterable[str]) -> None:
    lines = (" ".join(caption.replace("|||", " ").split()) for caption in captions)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", errors="replace")


def _run_jar(arguments: Sequence[str], folder: str, timeout: float) -> float:
    home = files("pycocoevalcap") / "meteor"
    java = ["java", *_JAVA_OPTIONS, "-jar", str(home / "meteor-1.5.jar")]
    # Left to itself, the jar cannot find this table when its path has a space.
    paraphrases = home / "data" / "paraphrase-en.gz"
    try:
        result = subprocess.run(
            [*java, *arguments, "-a", str(paraphrases)],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise LfanError(f"Java gave no METEOR score in {timeout:.0f} s and was stopped. {_REMEDY}") from None
    except OSError as error:
        raise LfanError(f"Java could not be started for METEOR: {error}. {_REMEDY}") from error
    score = _FINAL_SCORE.search(result.stdout)
    if result.returncode != 0 or score is None:
        # The virtual machine reports its own start-up failures on stdout.
        lines = (result.stdout + result.stderr).splitlines()
        messages = [line for line in lines if line and not line.startswith(("\t", "Segment "))]
        raise LfanError(
            f"Java ended with status {result.returncode} and no METEOR score "
            f"({'; '.join(messages[-2:]) or 'no message'}). {_REMEDY}"
        )
    return float(score[1])

"""The command line."""

import logging
import os
import sys
import warnings
from importlib.util import find_spec
from io import TextIOWrapper
from pathlib import Path
from typing import cast

from lfan.cli.commands import app
from lfan.cli.output import ConsoleHandler
from lfan.runtime import processes
from lfan.runtime.errors import LfanError, if_out_of_memory
from lfan.runtime.startup import let_idle_threads_sleep


def main() -> None:
    if sys.argv[1:2] in (["caption"], ["extract"], ["search"], ["serve"]):
        let_idle_threads_sleep()  # now, before a plug-in loads torch
    # Redirected results are read back as UTF-8, whatever the locale.
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("lfan")
    log.handlers, log.propagate = [ConsoleHandler()], False
    log.setLevel(logging.INFO if processes.is_main() else logging.ERROR)
    if not processes.is_main():
        sys.stdout = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    # torch-geometric sets this off when it is imported. Users can do nothing about it.
    warnings.filterwarnings("ignore", message="`torch.jit.script` is deprecated")
    try:
        with if_out_of_memory("Lower the recipe's `frames`, search.beam, or the model's widths."):
            app(prog_name="lfan")
    except processes.SharedError as error:
        if processes.is_main():
            log.error("%s", error)
        processes.wait()  # torchrun ends every process as soon as one has failed
        sys.exit(1)
    except ModuleNotFoundError as error:
        if find_spec("torch"):
            raise
        log.error("%s is missing from this runtime for exported models. Install all of lfan.", error.name)
        sys.exit(1)
    except (LfanError, OSError) as error:
        log.error("%s", error)
        sys.exit(1)

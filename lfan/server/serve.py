"""`lfan serve`: the JSON API and the demo page, over one model."""

import logging
import os
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from lfan.runtime.errors import LfanError

log = logging.getLogger(__name__)


def serve(
    model: str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    host: str = "127.0.0.1",
    port: int = 7860,
    max_upload_mb: int = 200,
    device: str = "auto",
    max_queue: int = 32,
    token: str | None = None,
    page: bool = True,
    prompt: str | None = None,
) -> None:
    """Serve until interrupted. `model`, `overrides` and `prompt` are as for `Captioner.from_pretrained`.

    Uploads need the `token`, or else the one in the environment variable LFAN_TOKEN, if there is either.
    """
    if not all(map(find_spec, ("fastapi", "python_multipart", "uvicorn"))):
        raise LfanError("The server needs more packages. In lfan's folder, run `pip install '.[serve]'`.")
    token = os.environ.get("LFAN_TOKEN") if token is None else token
    # An empty one is most likely a script's unset variable, and must not open the server to all.
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise LfanError("The token (LFAN_TOKEN or --token) must be ASCII without spaces, and not empty.")
    if min(max_upload_mb, max_queue) < 1:
        raise LfanError("`max_upload_mb` and `max_queue` must be at least 1.")

    from lfan.server.api import json_api
    from lfan.server.intake import Intake
    from lfan.server.listening import listening, until_signalled
    from lfan.server.page import demo_page
    from lfan.server.worker import Worker

    with until_signalled(), TemporaryDirectory(prefix="lfan-serve-") as uploads:
        worker = Worker()
        intake = Intake(worker, Path(uploads), max_upload_mb=max_upload_mb, max_queue=max_queue, token=token)
        app = json_api(intake)
        if page:
            app.include_router(demo_page(intake))
        with listening(app, host, port) as address:
            from lfan.inference.captioner import (
                Captioner,  # only now, so that /healthz answers while torch loads
            )

            def announce() -> None:
                print(address, flush=True)
                use = "Open that address in a browser, or post" if page else "Post"
                log.info("%s videos to %sv1/captions. Ctrl+C stops the server.", use, address)

            captioner = Captioner.from_pretrained(model, overrides=overrides, device=device, prompt=prompt)
            worker.run(captioner, announce)

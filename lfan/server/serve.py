"""`lfan serve`: the JSON API and the demo page, over one model."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lfan.runtime.errors import LfanError
from lfan.runtime.extras import require_extra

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
    allow_hosts: Sequence[str] = (),
) -> None:
    """Serve until interrupted. `model`, `overrides` and `prompt` are as for `Captioner.from_pretrained`.

    Uploads need the `token`, or else the one in the environment variable LFAN_TOKEN, if there is either.
    Without a token, other sites are refused. `allow_hosts` are further names that are this server's own.
    """
    require_extra("serve", "The server", "fastapi", "python_multipart", "uvicorn")
    token = os.environ.get("LFAN_TOKEN") if token is None else token
    # An empty one is most likely a script's unset variable, and must not open the server to all.
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise LfanError("The token (LFAN_TOKEN or --token) must be ASCII without spaces, and not empty.")
    if min(max_upload_mb, max_queue) < 1:
        raise LfanError("`max_upload_mb` and `max_queue` must be at least 1.")

    from lfan.server.access import without_other_sites
    from lfan.server.api import web_app
    from lfan.server.bodies import with_limited_bodies
    from lfan.server.intake import Intake
    from lfan.server.listening import listening, until_signalled
    from lfan.server.worker import Worker

    with until_signalled(), TemporaryDirectory(prefix="lfan-serve-") as uploads:
        worker = Worker()
        app: Any = web_app(Intake(worker, Path(uploads), max_upload_mb, max_queue), token, page)
        if not token:  # another site's page has no way to learn or send one
            app = without_other_sites(app, host, allow_hosts)
        with listening(with_limited_bodies(app, worker, max_upload_mb), host, port) as address:
            try:
                # Only now, so that /healthz answers while torch loads.
                from lfan.inference.captioner import Captioner

                captioner = Captioner.from_pretrained(
                    model, overrides=overrides, device=device, prompt=prompt
                )
                use = "Open the address in a browser, or post" if page else "Post"
                log.info("%s videos to %sv1/captions. Ctrl+C stops the server.", use, address)
                worker.run(captioner, lambda: print(address, flush=True))
            finally:
                worker.status = "stopping"

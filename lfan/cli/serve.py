"""`lfan serve`."""

import signal
from typing import Annotated

from typer import Option

import lfan
from lfan.cli.options import Device, Model, Overrides, Plugins, Set, joined


def serve(
    model: Model = None,
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    host: Annotated[str, Option(help="0.0.0.0 opens the page to the network, with no login.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 7860,
    max_upload_mb: Annotated[int, Option(min=1, help="The largest video accepted.")] = 200,
    device: Device = "auto",
) -> None:
    """Serve a page that captions the videos dropped into it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are still deleted
    lfan.serve(
        model, joined(overrides, settings), host=host, port=port, max_upload_mb=max_upload_mb, device=device
    )

"""`lfan serve`."""

from typing import Annotated

from typer import Option

import lfan
from lfan.cli.options import Device, Model, Overrides, Plugins, Prompt, Set, joined


def serve(
    model: Model = None,
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    host: Annotated[str, Option(help="0.0.0.0 opens the server to the network: set a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on. 0 takes a free one.")] = 7860,
    max_upload_mb: Annotated[int, Option(min=1, help="The largest video accepted.")] = 200,
    max_queue: Annotated[int, Option(min=1, help="The most requests held at once. More get a 503.")] = 32,
    token: Annotated[
        str | None,
        Option(help="Require this bearer token. Prefer the variable LFAN_TOKEN: others can see a flag."),
    ] = None,
    allow_host: Annotated[list[str] | None, Option(help="A further name that browsers call it by.")] = None,
    page: Annotated[bool, Option("--page/--no-page", help="Serve the demo page beside the API.")] = True,
    prompt: Prompt = None,
    device: Device = "auto",
) -> None:
    """Serve a JSON API that captions videos, and a page to drop them into."""
    lfan.serve(
        model,
        joined(overrides, settings),
        host=host,
        port=port,
        max_upload_mb=max_upload_mb,
        device=device,
        max_queue=max_queue,
        token=token,
        page=page,
        prompt=prompt,
        allow_hosts=allow_host or (),
    )

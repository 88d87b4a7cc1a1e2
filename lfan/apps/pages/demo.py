"""The demo page: a video in, and its captions, attention and subtitles out."""

import html
import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

from lfan.apps.captioner import VideoModel
from lfan.apps.pages import ASSETS
from lfan.apps.pages.view import clip_view
from lfan.apps.subtitles import SUBTITLE_FORMATS
from lfan.io.files import write_text
from lfan.runs.pretrained import load_model
from lfan.runtime.errors import LfanError
from lfan.video.reader import Video

ALTERNATIVES = 5
KEPT_SECONDS = 3600  # how long uploads and subtitles stay on the disk

log = logging.getLogger(__name__)


def serve(
    model: str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    host: str = "127.0.0.1",
    port: int = 7860,
    max_upload_mb: int = 200,
    device: str = "auto",
) -> None:
    """Serve the page until interrupted. `model` and `overrides` are as for `Captioner.from_pretrained`."""
    with TemporaryDirectory(prefix="lfan-serve-") as uploads:
        # Gradio serves whatever is in this folder, which by default all Gradio programs share.
        os.environ.update(GRADIO_TEMP_DIR=uploads, GRADIO_ANALYTICS_ENABLED="False")
        os.environ.pop("GRADIO_ALLOWED_PATHS", None)
        try:
            import gradio as gr
        except ModuleNotFoundError as error:
            raise LfanError(
                "The page needs Gradio. In lfan's folder, run `pip install '.[serve]'`."
            ) from error

        page = _page(VideoModel(load_model(model, overrides), device), max_upload_mb)
        try:
            _, address, _ = page.launch(
                server_name=host,
                server_port=port,
                max_file_size=f"{max_upload_mb}mb",
                head=f"<script>{(ASSETS / 'viewer.js').read_text(encoding='utf-8')}</script>",
                theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                footer_links=[],
                **dict.fromkeys(
                    ("share", "ssr_mode", "mcp_server", "enable_monitoring", "run_history"), False
                ),
                prevent_thread_lock=True,
                quiet=True,
            )
        except OSError as error:
            raise LfanError(f"Cannot listen on {host}:{port}. Choose another --port or --host.") from error
        print(address, flush=True)
        log.info("Open that address in a browser. Ctrl+C stops the page.")
        with suppress(KeyboardInterrupt):
            Event().wait()
        page.close(verbose=False)


def _page(model: VideoModel, max_upload_mb: int) -> Any:
    import gradio as gr

    def answer(upload: str | None) -> Iterator[tuple[str, list[str] | None]]:
        """The caption comes first, since the subtitles of a long video take a while."""
        if not upload:
            yield "", None
            return
        path = Path(upload)
        try:
            yield "<p>Captioning…</p>", None
            video = Video(path)
            result = _result(model, video)
            yield result, None
            yield result, _subtitle_files(model, video)
        except LfanError as error:
            yield f'<p role="alert">{html.escape(str(error).replace(upload, path.name))}</p>', None

    with gr.Blocks(title="lfan", analytics_enabled=False, delete_cache=(KEPT_SECONDS, KEPT_SECONDS)) as page:
        gr.Markdown("# lfan\nDrop in a video, and get a sentence that describes it.")
        # Not gr.Video, which would hand the file to an FFmpeg program outside the reader's limits.
        upload = gr.File(label=f"Video, up to {max_upload_mb} MB", height=160, elem_id="upload")
        result = gr.HTML(elem_id="result")
        subtitles = gr.File(label="Subtitles", file_count="multiple", interactive=False, elem_id="subtitles")
        upload.change(answer, upload, [result, subtitles], show_progress_on=subtitles)
    return page


def _result(model: VideoModel, video: Video) -> str:
    features = model.features(video)
    ranked = model.rank(features)[:ALTERNATIVES]
    view = json.dumps(clip_view(model.captioner, features, ranked[0].tokens, video))
    others = "".join(
        f"<li>{html.escape(each.text)} <small>({each.score:.2f})</small></li>" for each in ranked
    )
    score = "agreement" if model.search.consensus else "score"
    return (
        f"<h2>{html.escape(ranked[0].text)}</h2>"
        f'<lfan-viewer data-view="{html.escape(view)}"></lfan-viewer>'
        f"<h3>Alternatives, by {score}</h3><ol>{others}</ol>"
    )


def _subtitle_files(model: VideoModel, video: Video) -> list[str]:
    """Write the subtitles beside the upload, a folder from which Gradio is allowed to serve files."""
    segments, files = model.segments(video), []
    for ending, write in SUBTITLE_FORMATS.items():
        files.append(file := Path(f"{video.path}.subtitles") / f"{video.path.stem}.{ending}")
        write_text(file, write(segments))
    return list(map(str, files))

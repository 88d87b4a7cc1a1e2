"""The demo page's routes. Only assets/demo.js is meant to call them."""

import json
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, StreamingResponse
from starlette.exceptions import HTTPException

from lfan.inference.results import CaptionResult
from lfan.inference.subtitles import SUBTITLE_FORMATS, Segment, as_sentence, readable
from lfan.reports import ASSETS
from lfan.server.intake import Events, Intake

ALTERNATIVES = 5
FILES = {"demo.css": "text/css", "demo.js": "text/javascript", "viewer.js": "text/javascript"}
HEADERS = {
    "Cache-Control": "no-cache",  # also keeps the script in step with an upgraded server
    "X-Accel-Buffering": "no",  # or nginx would hold back the progress
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self'; img-src data:; media-src blob:; "
    "style-src 'self' 'unsafe-inline'",
}


def demo_page(intake: Intake) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    async def page() -> FileResponse:
        return FileResponse(ASSETS / "demo.html", headers=HEADERS)

    @routes.get("/assets/{name}")
    async def asset(name: str) -> FileResponse:
        if name not in FILES:
            raise HTTPException(404)
        return FileResponse(ASSETS / name, headers=HEADERS, media_type=FILES[name])

    @routes.get("/config")
    async def config() -> dict[str, Any]:
        limits = {"max_upload_mb": intake.max_upload_mb, "needs_token": bool(intake.token)}
        return limits | {"analytics_enabled": False}  # as release 0.1.0 says here

    @routes.get("/gradio_api/file={path:path}")
    async def file() -> None:
        """Release 0.1.0 refuses files at this address, and a deployment's checks may ask."""
        raise HTTPException(403, "The server hands out no files.")

    @routes.post("/demo")
    async def answer(request: Request) -> StreamingResponse:
        _, events = await intake.submit(request, view=True, segments=True)
        return StreamingResponse(_lines(events), headers=HEADERS, media_type="application/x-ndjson")

    return routes


async def _lines(events: Events) -> AsyncIterator[str]:
    """The caption goes out first, since the subtitles of a long video take a while."""
    try:
        async for event, value in events:
            if event == "result":
                yield _line("result", _result(value))
            elif event == "segments":
                yield _line("subtitles", _subtitles(value))
            else:
                yield _line(event, value)
    except HTTPException as refusal:
        yield _line("error", refusal.detail)


def _line(name: str, value: Any) -> str:
    return json.dumps([name, value]) + "\n"


def _result(result: CaptionResult) -> dict[str, Any]:
    return {
        "caption": as_sentence(result.caption or ""),
        "confidence": result.confidence,
        "blank": result.blank,
        "alternatives": [
            {"caption": as_sentence(each.caption), "score": each.score}
            for each in result.alternatives[:ALTERNATIVES]
        ],
    }


def _subtitles(segments: list[Segment]) -> dict[str, Any]:
    cues = readable(segments)
    files = {ending: write(cues) for ending, write in SUBTITLE_FORMATS.items()}
    return {"cues": list(map(asdict, cues)), "files": files}

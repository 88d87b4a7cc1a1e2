"""The demo page's routes. Only assets/demo.js is meant to call them."""

import json
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, BackgroundTasks, Request, params
from fastapi.responses import HTMLResponse, StreamingResponse
from starlette.exceptions import HTTPException

from lfan.inference.subtitles import SUBTITLE_FORMATS, as_sentence, readable
from lfan.reports import render
from lfan.server.intake import Events, Intake

ALTERNATIVES = 5
POLICY = (
    "default-src 'self'; img-src data:; media-src blob:; style-src 'unsafe-inline'; script-src 'nonce-{}'"
)


def demo_page(intake: Intake, checks: Sequence[params.Depends]) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    async def page() -> HTMLResponse:
        nonce = secrets.token_hex()
        text = render("demo.html", nonce=nonce, max_mb=intake.max_upload_mb, needs_token=bool(checks))
        return HTMLResponse(text, headers={"Content-Security-Policy": POLICY.format(nonce)})

    @routes.post("/demo", dependencies=checks)
    async def answer(request: Request, afterwards: BackgroundTasks) -> StreamingResponse:
        """Unlike the API, it gives the caption first, since the subtitles of a long video take a while."""
        events = intake.events(request, ["result", "view", "segments"])
        await anext(events)  # the upload, whose refusal can still have a status
        afterwards.add_task(_close, events)  # a client that leaves may break off the reading anywhere
        unbuffered = {"X-Accel-Buffering": "no"}  # or nginx would hold back the progress
        return StreamingResponse(_lines(events), headers=unbuffered, media_type="application/x-ndjson")

    return routes


async def _close(events: Events) -> None:
    await events.aclose()


async def _lines(events: Events) -> AsyncIterator[str]:
    try:
        async for event, value in events:
            if value is not None:
                yield json.dumps([event, _shown(event, value)]) + "\n"
    except HTTPException as refusal:
        yield json.dumps(["error", refusal.detail]) + "\n"


def _shown(event: str, value: Any) -> Any:
    if event == "result":
        row = value.as_json(ALTERNATIVES)
        for each in (row, *row["alternatives"]):
            each["caption"] = as_sentence(each["caption"])
        return row
    if event == "segments":
        cues = readable(value)
        files = {ending: write(cues) for ending, write in SUBTITLE_FORMATS.items()}
        return {"cues": list(map(asdict, cues)), "files": files}
    return value

"""The JSON routes, and their OpenAPI description."""

from dataclasses import asdict
from typing import Annotated

from fastapi import Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from lfan.inference.results import Alternative
from lfan.inference.subtitles import Segment
from lfan.server.access import token_check
from lfan.server.intake import Intake
from lfan.server.page import demo_page
from lfan.server.worker import Status


class Options(BaseModel, extra="forbid"):
    alternatives: int | None = Field(None, ge=1, description="Give up to this many captions, with scores.")
    segments: bool = Field(False, description="Add the subtitles' timed captions.")


class Caption(BaseModel):
    """One video's entry in `lfan caption --format json`."""

    video_id: str = Field(description="The file's name without its ending.")
    caption: str
    confidence: float | None = Field(None, description="From 0 to 1, if the model gives one.")
    keywords: list[str] = Field(description="Words to find the video by, likeliest first.")
    blank: bool = Field(False, description="The picture shows nothing.")
    alternatives: list[Alternative] | None = None
    segments: list[Segment] | None = None


class Health(BaseModel):
    status: Status
    requests: int = Field(description="How many are uploading, waiting or being captioned.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause and the remedy.")


REFUSALS = (400, 401, 403, 408, 413, 415, 422, 500, 503, 507)
# Declared by hand: given an UploadFile, FastAPI would read the whole body before any check.
FILE = {"type": "string", "format": "binary"}
FORM = {"type": "object", "properties": {"video": FILE}, "required": ["video"], "additionalProperties": False}
BODY = {"required": True, "content": {"multipart/form-data": {"schema": FORM}}}


def web_app(intake: Intake, token: str | None, page: bool) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from another host.
    app = FastAPI(title="lfan", version="1", docs_url=None, redoc_url=None)
    checks = [Depends(token_check(token))] if token else []
    if page:
        app.include_router(demo_page(intake, checks))

    @app.post(
        "/v1/captions",
        operation_id="caption",
        response_model=Caption,
        responses={code: {"model": Refusal} for code in REFUSALS},
        dependencies=checks,
        openapi_extra={"requestBody": BODY},
    )
    async def caption(request: Request, options: Annotated[Options, Query()]) -> JSONResponse:
        """Caption one video. Closing the connection cancels the work."""
        events = intake.events(request, ["result", "segments"] if options.segments else ["result"])
        told = {event: value async for event, value in events}
        row = {"video_id": told["video_id"]} | told["result"].as_json(options.alternatives)
        if options.segments:
            row["segments"] = list(map(asdict, told["segments"]))
        return JSONResponse(row)

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz", operation_id="health", response_model=Health, responses={503: {"model": Health}})
    async def health() -> JSONResponse:
        """Say whether the model is ready. No token is needed."""
        state = Health(status=intake.worker.status, requests=len(intake.places))
        return JSONResponse(state.model_dump(), 200 if state.status == "ready" else 503)

    @app.exception_handler(RequestValidationError)
    async def wrong_option(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = "; ".join(f"`{each['loc'][-1]}`: {each['msg']}" for each in error.errors())
        return JSONResponse({"detail": f"{faults}. The options are {', '.join(Options.model_fields)}."}, 422)

    return app

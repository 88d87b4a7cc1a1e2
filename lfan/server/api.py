"""The JSON routes, and their OpenAPI description."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from lfan.inference.subtitles import Segment
from lfan.server.intake import Intake
from lfan.server.uploads import Body


class Options(BaseModel, extra="forbid"):
    alternatives: int | None = Field(None, ge=1, description="Give up to this many captions, with scores.")
    segments: bool = Field(False, description="Add the subtitles' timed captions.")


class Alternative(BaseModel):
    caption: str
    score: float = Field(description="It orders one video's captions, and is no measure of truth.")


class Caption(BaseModel):
    """One video's entry in `lfan caption --format json`."""

    video_id: str = Field(description="The file's name without its ending.")
    caption: str
    confidence: float | None = Field(None, description="From 0 to 1, if the model gives one.")
    blank: bool = Field(False, description="The picture shows nothing.")
    alternatives: list[Alternative] | None = None
    segments: list[Segment] | None = None


class Health(BaseModel):
    status: Literal["loading", "ready", "stopping"]
    requests: int = Field(description="How many are uploading, waiting or being captioned.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause and the remedy.")


REFUSALS = {
    400: "The form is malformed.",
    401: "The token is missing or wrong.",
    408: "The upload stalled.",
    413: "The video is too large.",
    415: "The body is not a multipart form.",
    422: "The video cannot be read, or a field or option is wrong.",
    500: "The server failed.",
    503: "The queue is full, or the server is loading or stopping. See Retry-After.",
    507: "The server's disk is full.",
}
# Declared by hand: given an UploadFile, FastAPI would read the whole body before any check.
FORM = {
    "type": "object",
    "properties": {"video": {"type": "string", "format": "binary"}},
    "required": ["video"],
    "additionalProperties": False,
}


def json_api(intake: Intake) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from another host.
    app = FastAPI(title="lfan", version="1", docs_url=None, redoc_url=None)

    @app.post(
        "/v1/captions",
        operation_id="caption",
        response_model=Caption,
        responses={code: {"model": Refusal, "description": text} for code, text in REFUSALS.items()},
        openapi_extra={
            "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": FORM}}},
            "security": [{"token": []}] if intake.token else [],
        },
    )
    async def caption(request: Request, options: Annotated[Options, Query()]) -> JSONResponse:
        """Caption one video. Closing the connection cancels the work."""
        upload, events = await intake.submit(request, view=False, segments=options.segments)
        row: dict[str, Any] = {"video_id": upload.video_id}
        async for event, value in events:
            if event == "result":
                row |= value.as_json(options.alternatives)
            elif event == "segments":
                row["segments"] = list(map(asdict, value))
        return JSONResponse(row)

    @app.get(
        "/healthz",
        operation_id="health",
        response_model=Health,
        responses={503: {"model": Health, "description": "The server is loading or stopping."}},
    )
    async def health() -> JSONResponse:
        """Say whether the model is ready. No token is needed."""
        state = Health(status=intake.worker.status, requests=len(intake.places))
        return JSONResponse(state.model_dump(), 200 if state.status == "ready" else 503)

    @app.exception_handler(RequestValidationError)
    async def wrong_option(request: Request, error: RequestValidationError) -> JSONResponse:
        await Body(request, intake.max_upload_mb).discard()
        faults = "; ".join(f"`{each['loc'][-1]}`: {each['msg']}" for each in error.errors())
        return JSONResponse({"detail": f"{faults}. The options are {', '.join(Options.model_fields)}."}, 422)

    describe = app.openapi

    def with_token() -> dict[str, Any]:
        description = describe()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return description

    app.openapi = with_token  # type: ignore[method-assign]
    return app

"""What people see in a browser: the reports and the demo page."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image, ImageOps

ASSETS = Path(__file__).parent / "assets"
PICTURE_SIDE = 240


def render(template: str, /, **values: Any) -> str:
    pages = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)
    pages.filters["figure"] = _figure
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return pages.get_template(template).render(values)


def data_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    ImageOps.contain(picture, (PICTURE_SIDE, PICTURE_SIDE)).save(file, "WEBP", quality=60, method=2)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.1f}"

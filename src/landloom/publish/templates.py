"""The HTML templates, named by their paths in the package. Whatever is put into one is escaped."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

PACKAGE = Path(__file__).parents[1]


def data_url(image: bytes, kind: str) -> str:
    """An image as an address that holds it."""
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def render(template: str, **values: Any) -> bytes:
    """Fill a template, giving UTF-8."""
    return _environment().get_template(template).render(values).encode(errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(PACKAGE), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["count"] = "{:,.0f}".format
    environment.globals["asset"] = lambda name: Markup((PACKAGE / name).read_text(encoding="utf-8"))
    return environment

"""The photo source's options."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date, datetime
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from landloom.core.options import Input, SourceOptions, name_of


class PhotoOptions(SourceOptions):
    """Options of `photos label`, and the `[photos]` table of a project."""

    examples: Input | None = Field(
        None, description="Labelled photos to learn from: a table, or one folder for each class."
    )
    column: str = Field("land_use", description="The label column of the examples and the pool.")
    pool: Input | None = Field(None, description="Weakly labelled photos, from which thin classes are grown.")
    grow_to: int = Field(3000, ge=1, description="The most examples that a class is grown to.")
    method: Literal["auto", "paper"] = Field(
        "auto", description="`paper` is Zhu & Newsam's procedure, and needs examples."
    )
    flat: bool = Field(
        False, description="Use one classifier for all photos, not one for indoors and one for outdoors."
    )
    encoder: Input | None = Field(
        None,
        description="Another SigLIP checkpoint (a Hugging Face name or a folder), or an ONNX image network.",
    )
    detail: Literal["auto", "low", "high"] = Field(
        "auto", description="`auto` encodes a photo small, and again at full size where that leaves doubt."
    )
    since: date | None = Field(
        None, description="Leave out photos taken before this day, month or year (YYYY-MM-DD)."
    )
    until: date | None = Field(None, description="Leave out photos taken after this day, month or year.")
    model: Input | None = Field(None, description="A saved model to use in place of examples.")
    save_model: Input | None = Field(None, description="Save what was learned to this file.")

    @field_validator("since", "until", mode="before")
    @classmethod
    def _whole_period(cls, value: Any, info: ValidationInfo) -> Any:
        """A year or a month begins on its first day and ends on its last."""
        if value is None or isinstance(value, date):
            return value.date() if isinstance(value, datetime) else value
        with suppress(ValueError):
            if not (found := re.fullmatch(r"(\d{4})(?:-(\d\d))?", str(value).strip())):
                return datetime.fromisoformat(str(value).strip()).date()
            if info.field_name == "since":
                return date(int(found[1]), int(found[2] or 1), 1)
            year, month = int(found[1]), int(found[2] or 12)
            return date(year, month, monthrange(year, month)[1])
        raise ValueError("write YYYY-MM-DD, YYYY-MM or YYYY")

    @model_validator(mode="after")
    def _one_way_to_learn(self) -> Self:
        if self.model is not None and (self.examples is not None or self.pool is not None):
            raise ValueError("a saved model takes the place of examples: give one or the other")
        return self

    @property
    def description(self) -> str:
        """The method, for the report."""
        encoder = "SigLIP 2" if self.encoder is None else name_of(self.encoder).rpartition("/")[2]
        if self.method == "paper":
            split = "" if self.flat else " for indoors and outdoors"
            return (
                f"Zhu & Newsam (2015) on {encoder}: linear SVMs{split}, and a majority vote in each region."
            )
        return (
            f"{encoder} compares photos with scenes described in words, and with any examples. Regions are "
            "judged from bursts of photos, weighed by position, heading and line of sight."
        )

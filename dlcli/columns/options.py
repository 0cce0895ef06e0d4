"""The options that several column types share."""

from typing import Annotated, Literal

from pydantic import Field

from dlcli.config.fields import Count

Bins = Annotated[int, Field(ge=2, le=1024)] | None
Encode = Literal["one_hot", "embedding", "ids"] | None
Folder = Annotated[str | None, Field(description="Where the files are, if the cells hold their names or ids")]
Size = Annotated[int, Field(ge=1, le=8192)] | Annotated[list[Count], Field(min_length=2, max_length=2)] | None


def height_and_width(size: int | list[int] | None) -> list[int] | None:
    return [size, size] if isinstance(size, int) else size

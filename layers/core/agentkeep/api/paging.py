"""The parameters of a list that comes in pages. An answer's `next` is the following page's `cursor`."""

from typing import Annotated

from pydantic import Field

Limit = Annotated[int, Field(ge=1, le=1000)]
Cursor = Annotated[str | None, Field(min_length=1, max_length=250)]

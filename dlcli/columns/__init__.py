"""Column types. A new one is one module with an `Encoder`, and one entry in `AnyEncoder`."""

import typing
from typing import Annotated

from pydantic import Field

from dlcli.columns.array import NumberArray
from dlcli.columns.base import Encoder
from dlcli.columns.category import Category
from dlcli.columns.date import Date
from dlcli.columns.image import Image
from dlcli.columns.mask import Mask
from dlcli.columns.number import Number
from dlcli.columns.tags import Tags
from dlcli.columns.text import Text

AnyEncoder = Number | Category | Tags | Date | Text | Image | NumberArray | Mask
SavedEncoder = Annotated[AnyEncoder, Field(discriminator="type")]
TYPES: dict[str, type[Encoder]] = {kind.model_fields["type"].default: kind for kind in typing.get_args(AnyEncoder)}

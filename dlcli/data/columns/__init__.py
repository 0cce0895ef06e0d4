"""Column types. A new one is one module with an `Encoder`, and one entry in `AnyEncoder`."""

import typing
from typing import Annotated

from pydantic import Field

from dlcli.data.columns.array import NumberArray
from dlcli.data.columns.base import Encoder
from dlcli.data.columns.category import Category
from dlcli.data.columns.date import Date
from dlcli.data.columns.image import Image
from dlcli.data.columns.mask import Mask
from dlcli.data.columns.number import Number
from dlcli.data.columns.tags import Tags
from dlcli.data.columns.text import Text

AnyEncoder = Number | Category | Tags | Date | Text | Image | NumberArray | Mask
SavedEncoder = Annotated[AnyEncoder, Field(discriminator="type")]
TYPES: dict[str, type[Encoder]] = {kind.model_fields["type"].default: kind for kind in typing.get_args(AnyEncoder)}

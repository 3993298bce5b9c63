"""The instructions, by the families of NVIDIA's PTX manual. Importing a family enters it in the table."""

from . import (
    approximate,
    atomic,
    comparison,
    control,
    conversion,
    floating,
    integer,
    logic,
    matrix,
    movement,
    warp,
    warpgroup,
)

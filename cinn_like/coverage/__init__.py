"""Each op's checklist of cases, and the op reference."""

from ._checklist import checklists
from ._op_reference import op_reference
from ._text import as_markdown, in_full, overview

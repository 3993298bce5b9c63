"""Each op's checklist of cases, the op reference, and the table of StableHLO ops."""

from ._checklist import checklists
from ._conformance_text import lowered_table, outcome_table
from ._op_reference import op_reference
from ._survey import survey
from ._text import as_markdown, in_full, overview

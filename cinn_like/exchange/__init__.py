"""Cases as plain files, for a machine with no Python, and the verdicts on its answers."""

from ._export import ExportFlags, export
from ._judge import judge_folder

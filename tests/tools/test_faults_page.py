from pathlib import Path

from tools.faults_page import page


def test_the_page_of_faults_is_current():
    is_current = page() == (Path(__file__).parents[2] / "docs/faults.md").read_text(encoding="utf-8")
    assert is_current, "run: python -m tools.faults_page > docs/faults.md"

"""Programs that once found a fault. Drop a finding's program.json into `saved/`, under a name of its own."""

from pathlib import Path

from cinn_like.testing import OpTest, main, saved_programs


class TestSaved(OpTest):
    programs = saved_programs(Path(__file__).with_name("saved"))


if __name__ == "__main__":
    main()

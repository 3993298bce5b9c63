"""The command: one line a fault, then a table by kind."""

import argparse
import random
import sys
from collections.abc import Sequence

from benchmarks.power import CATALOGUE, PARTS, Fault, Kind, Outcome, PlantingWorker, Trial
from cinn_like.drivers import Backend
from cinn_like.running import comma_list

_TARGET = 0.98


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.power", description="Counts the planted faults caught.")
    parser.add_argument("--op", type=comma_list, help="only the faults of these ops")
    parser.add_argument("--part", type=comma_list, help=f"only these files of the catalogue: {', '.join(PARTS)}")
    parser.add_argument("--fault", action="append", metavar="WORDS", help="only faults whose name holds these words")
    parser.add_argument("--sample", type=int, metavar="N", help="only N faults, drawn by --seed")
    parser.add_argument("--seed", type=int, default=0, help="vary the sample and the cases' data")
    parser.add_argument("--backend", help="a JAX platform (default: cuda if it is there, else cpu)")
    parser.add_argument("--cache", metavar="DIR", help="reuse compiled programs")
    return parser


def _chosen(options: argparse.Namespace) -> list[Fault]:
    faults = [fault for part in PARTS if options.part is None or part in options.part for fault in PARTS[part]]
    faults = [fault for fault in faults if options.op is None or fault.op in options.op]
    faults = [fault for fault in faults if any(words in fault.name for words in options.fault or [""])]
    if options.sample is None:
        return faults
    return random.Random(options.seed).sample(faults, max(0, min(options.sample, len(faults))))


def _share_caught(trials: Sequence[Trial]) -> float:
    return sum(trial.outcome == Outcome.CAUGHT for trial in trials) / len(trials)


def _table(trials: Sequence[Trial]) -> str:
    rows = {kind.value: [trial for trial in trials if trial.fault.kind == kind] for kind in Kind} | {"all": trials}
    lines = ["| Kind | Planted | Caught | Share |", "|---|---:|---:|---:|"]
    for name, row in rows.items():
        if row:
            share = _share_caught(row)
            lines.append(f"| {name} | {len(row)} | {round(share * len(row))} | {share:.1%} |")
    return "\n".join(lines)


def main() -> int:
    """Returns 0 if the target is met, 1 if it is not, and 2 if a fault is broken."""
    parser = _parser()
    options = parser.parse_args()
    if unknown := set(options.op or ()) - {fault.op for fault in CATALOGUE}:
        parser.error(f"the catalogue has no fault for {', '.join(sorted(unknown))}")
    if unknown := set(options.part or ()) - set(PARTS):
        parser.error(f"the catalogue has no part {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    if not (faults := _chosen(options)):
        parser.error("no fault is selected")
    trials = []
    with PlantingWorker(Backend(options.backend, options.cache), options.seed) as laboratory:
        print(f"{len(faults)} faults on {laboratory.worker.ready()}, seed {options.seed}", flush=True)
        for fault in faults:
            trials.append(laboratory.try_out(fault))
            print(trials[-1], flush=True)
    print("", _table(trials), "", *(trial for trial in trials if trial.outcome != Outcome.CAUGHT), sep="\n")
    if any(trial.outcome == Outcome.BROKEN for trial in trials):
        return 2
    return int(_share_caught(trials) < _TARGET)


if __name__ == "__main__":
    sys.exit(main())

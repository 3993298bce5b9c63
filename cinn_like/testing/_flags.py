"""The suite's flags, declared once for every way of running it."""

import argparse
import dataclasses
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cinn_like.checking import DEFAULT_TIMEOUT


def _flag(default: Any, meaning: str, **argparse_options: Any) -> Any:
    return dataclasses.field(default=default, metadata={"help": meaning, **argparse_options})


def comma_list(text: str) -> list[str]:
    if not (items := [item.strip() for item in text.split(",") if item.strip()]):
        raise argparse.ArgumentTypeError("the list is empty")
    return items


def seconds(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number of seconds")
    return float(text)


_LIST: dict[str, Any] = dict(type=comma_list, action="extend")


@dataclass(frozen=True)
class Flags:
    case: list[str] | None = _flag(None, "run only these: Class, Class.test_<op>, a full name or a glob", **_LIST)
    op: list[str] | None = _flag(None, "run only the cases of these ops", **_LIST)
    backend: str | None = _flag(None, "a JAX platform (default: cuda if it is there, else cpu)")
    full: bool = _flag(False, "cross the grids further", action="store_true")
    seed: int = _flag(0, "vary the input data", type=int)
    case_timeout: float = _flag(DEFAULT_TIMEOUT, "how long the backend has for a case", type=seconds, metavar="SECONDS")
    known_faults: str | None = _flag(None, "use this file and not the suite's own", metavar="FILE")
    no_known_faults: bool = _flag(False, "let known faults fail", action="store_true")
    report: str | None = _flag(None, "write run.json and results.jsonl here", metavar="DIR")
    cache: str | None = _flag(None, "reuse compiled programs; this can hide a change to the compiler", metavar="DIR")

    @classmethod
    def declare(cls, add_argument: Callable[..., Any]) -> None:
        for field in dataclasses.fields(cls):
            add_argument(_spelled(field.name), default=field.default, **field.metadata)

    @classmethod
    def parsed(cls, namespace: argparse.Namespace) -> "Flags":
        return cls(**{field.name: getattr(namespace, field.name) for field in dataclasses.fields(cls)})

    def as_arguments(self) -> list[str]:
        arguments = []
        for field in dataclasses.fields(self):
            if (value := getattr(self, field.name)) != field.default:
                text = ",".join(value) if isinstance(value, list) else value
                arguments.append(_spelled(field.name) + ("" if value is True else f"={text}"))
        return arguments

    def rerun_line(self, module: str, case_id: str) -> str:
        alone = dataclasses.replace(self, case=[case_id], op=None, report=None, cache=None)
        return shlex.join(["python", "-m", module, *alone.as_arguments()])


def _spelled(name: str) -> str:
    return "--" + name.replace("_", "-")

"""The files of an exported folder. docs/formats.md describes them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from cinn_like.checking import Verdict
from cinn_like.drivers import as_result
from cinn_like.frontend import PortableModule
from cinn_like.ir import Error, Job, TensorType, job_from_json, job_to_json, prefix_errors, read_text, require, schema
from cinn_like.ir.dtypes import DTYPES, Array
from cinn_like.report import digest_of_data, digest_of_parts, digest_of_source, with_todays_backend, writing_to
from cinn_like.running import RunFlags, file_name
from cinn_like.version import FIRST_VERSION, __version__
from cinn_like.worker import BackendError, Stage, Timeout, Unsupported, failure_of_tool

VERSION = 2

#: The export's copy of its profile.
PROFILE = "profile.toml"

_MANIFEST, _PROGRAM, _FAILED, _OUTPUTS = "cases.json", "program.json", "failed.txt", "output*.bin"
_HOW_IT_FAILED = re.compile(r"(compiling|running|unsupported)(?:\s+(\d{1,3}))?")
#: The status of the `timeout` command.
_TIMED_OUT = 124


class _KeptFlags(msgspec.Struct):
    """The flags of an export that hold for judging it too."""

    backend: str | None
    profile: str | None
    case: list[str] | None
    op: list[str] | None
    full: bool
    seed: int
    shard: str | None
    smoke: bool = False


class Entry(schema.Table, omit_defaults=True):
    """One case of the manifest."""

    id: str
    op: str
    dtype: str
    #: For a case that has no folder: its verdict and message.
    verdict: Verdict | None = None
    message: str = ""
    stablehlo_types: dict[str, list[str]] | None = None

    def folder(self, root: Path) -> Path:
        return root / file_name(self.id)


class Manifest(msgspec.Struct):
    version: int
    flags: _KeptFlags
    cases: list[Entry]
    cinn_like: str = FIRST_VERSION

    @property
    def digest(self) -> str:
        return digest_of_data(list(map(msgspec.structs.asdict, self.cases)))

    def flags_for(self, root: Path) -> dict[str, Any]:
        # In version 1, `profile` is the absolute path of the user's own file, which joining leaves as it is.
        profile = self.flags.profile and str(root / self.flags.profile)
        return with_todays_backend(msgspec.structs.asdict(self.flags) | dict(profile=profile))


def write_manifest(root: Path, flags: RunFlags, cases: list[Entry]) -> None:
    """With a line for each case."""
    kept = {name: getattr(flags, name) for name in _KeptFlags.__struct_fields__}
    kept["profile"] = flags.profile and PROFILE
    head = json.dumps(dict(version=VERSION, cinn_like=__version__, flags=kept))
    lines = ",\n".join(map(json.dumps, msgspec.to_builtins(cases)))
    with writing_to(root):
        (root / _MANIFEST).write_text(f'{head[:-1]}, "cases": [\n{lines}\n]}}\n', encoding="utf-8")


def read_manifest(root: Path) -> Manifest:
    file = root / _MANIFEST
    require(file.is_file(), f"{root} has no {_MANIFEST}, so it is no finished export")
    with prefix_errors(f"cannot read {file}"):
        document = json.loads(read_text(file))
        schema.version_of(document, VERSION)
        return schema.convert(document, Manifest, strict=False)


def write_case(folder: Path, job: Job, module: PortableModule) -> None:
    inputs = [TensorType(array.dtype, array.shape) for array in job.arguments]
    with writing_to(folder):
        folder.mkdir()
        (folder / "module.mlir").write_text(module.text, encoding="utf-8")
        if module.artifact is not None:
            (folder / "module.mlirbc").write_bytes(module.artifact)
        for name, types in {"input": inputs, "output": job.result_types}.items():
            lines = (f"{name}{i}.bin {_spelled(each)}\n" for i, each in enumerate(types))
            (folder / f"{name}s.txt").write_text("".join(lines), encoding="utf-8")
        for i, array in enumerate(job.arguments):
            (folder / f"input{i}.bin").write_bytes(array.tobytes())
        (folder / _PROGRAM).write_text(job_to_json(job), encoding="utf-8")


def _spelled(tensor: TensorType) -> str:
    return "x".join([*map(str, tensor.shape), DTYPES[tensor.dtype].mlir_name])


def read_job(folder: Path) -> Job:
    with prefix_errors(f"cannot read {folder / _PROGRAM}"):
        return job_from_json(read_text(folder / _PROGRAM))


def is_answered(folder: Path) -> bool:
    """A run that died may have left only some of the results."""
    wanted = (folder / "outputs.txt").read_bytes().count(b".bin") if (folder / "outputs.txt").exists() else 1
    return (folder / _FAILED).exists() or len(list(folder.glob(_OUTPUTS))) >= wanted


def digests_of_case(folder: Path) -> dict[str, str]:
    """Of all that its verdict is made from."""

    def parts(*patterns: str) -> Iterator[bytes]:
        for file in sorted(file for pattern in patterns for file in folder.glob(pattern)):
            content = file.read_bytes()
            yield file.name.encode()
            yield content if file.suffix == ".bin" else digest_of_source(content).encode()

    try:
        return dict(program=digest_of_parts(parts(_PROGRAM)), answer=digest_of_parts(parts(_FAILED, _OUTPUTS)))
    except OSError as cause:
        raise Error(f"cannot read {cause.filename}: {cause.strerror}") from None


def read_answer(folder: Path, job: Job) -> list[Array] | BackendError:
    try:
        if (folder / _FAILED).exists():
            failure, outputs = _failure(folder / _FAILED), sorted(file.name for file in folder.glob(_OUTPUTS))
            # A run that died may have left some of its results. Otherwise one of the two answers is stale.
            died_midway = failure.stage == Stage.RUNNING and len(outputs) < len(job.result_types)
            if outputs and (isinstance(failure, Unsupported) or not died_midway):
                raise Error(f"{folder} has two answers, {_FAILED} and {outputs[0]}; remove the one that is stale")
            return failure
        files = (folder / f"output{i}.bin" for i in range(len(job.result_types)))
        return [as_result(file.read_bytes(), x.dtype, x.shape) for file, x in zip(files, job.result_types, strict=True)]
    except OSError as cause:
        raise Error(f"cannot read {cause.filename}: {cause.strerror}") from None


def _failure(file: Path) -> BackendError:
    """A tool may print any bytes, so none is refused."""
    first, _, words = file.read_text(encoding="utf-8-sig", errors="replace").strip().partition("\n")
    if not (how := _HOW_IT_FAILED.fullmatch(first.strip())):
        raise Error(f"{file} must begin with a line such as `compiling 1`, `running 139` or `unsupported`")
    if how[1] == "unsupported":
        return Unsupported(words.strip() or "the backend says so")
    stage, status = Stage(how[1]), int(how[2] or 1)
    if status != _TIMED_OUT:
        return failure_of_tool(stage, status, words)
    hang = Timeout("no answer in time")
    hang.stage, hang.ending = stage, "no answer in time"
    return hang

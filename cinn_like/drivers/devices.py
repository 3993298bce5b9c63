"""The PJRT driver, for modules that run on several devices or reuse their arguments' buffers."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax
import jax.extend
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from .pjrt import Executable, Pjrt

#: The oldest jax that has the functions used below, and the option that dumps PTX.
_FIRST_JAX = (0, 10)


class ExecutableOnDevices(Executable):
    def run_on_devices(
        self, arguments: Sequence[Any], shapes: Sequence[Sequence[int]], donated: Collection[int]
    ) -> tuple[list[list[Any]], str | None]:
        """Every replica of each result, given the results' shapes; and which buffer was overwritten, if one was."""
        devices = self.loaded.local_devices()
        ins = self.loaded.get_parameter_shardings() or [None] * len(arguments)
        outs = self.loaded.get_output_shardings() or [None] * len(shapes)
        given = [shards_of(x, tiles_of(sharding, devices, x.ndim)) for x, sharding in zip(arguments, ins, strict=True)]
        # The CPU backend only borrows NumPy's memory, and cannot reuse that. It owns a copy.
        inputs = [list(map(_copy, jax.device_put(shards, devices))) for shards in given]
        outputs = self.loaded.execute_sharded(list(map(_bundled, inputs))).disassemble_into_single_device_arrays()
        got = [list(map(_read, buffers)) for buffers in outputs]
        replicas = [
            replicas_of(shards, tiles_of(sharding, devices, len(shape)), shape)
            for shards, sharding, shape in zip(got, outs, shapes, strict=True)
        ]
        kept = {f"argument {i}": (inputs[i], given[i]) for i in range(len(inputs)) if i not in donated}
        results = {f"result {i}": pair for i, pair in enumerate(zip(outputs, got, strict=True))}
        return replicas, _damage(kept, results) if donated else None


class PjrtOnDevices(Pjrt):
    def __init__(self, platform: str | None, slot: int = 0, devices: int = 1, gpus: str | None = None) -> None:
        """`gpus` are the numbers of the only GPUs that jax may see, with commas between them."""
        if gpus is not None:
            jax.config.update("jax_cuda_visible_devices", gpus)
        if devices > 1:
            jax.config.update("jax_num_cpu_devices", devices)
        super().__init__(platform, slot)
        if len(self.devices) < devices:
            raise RuntimeError(f"the program needs {devices} devices, and there are only {len(self.devices)}")
        if jax.__version_info__ >= _FIRST_JAX:
            self.abilities |= {"buffers", "ptx"} if self.name == "cuda" else {"buffers"}

    def compile(self, module: str, options: Mapping[str, Any], devices: int = 1) -> Executable:
        used = self.devices[:devices] if devices > 1 else [self.own]
        return ExecutableOnDevices(self.load(module, used, self.options_for(module, used, options)))

    def options_for(self, module: str, devices: Sequence[Any], options: Mapping[str, Any]) -> Any:
        """As `jax.jit` does, it lets the compiler choose the sharding of each argument and result that has none."""
        made = super().options_for(module, devices, options)
        if len(devices) > 1:
            parsed = ir.Module.parse(module, make_ir_context())
            main: Any = ir.SymbolTable(parsed.operation)["main"]

            def are_free(name: str, count: int) -> list[bool]:
                notes = main.attributes[name] if name in main.attributes else [{}] * count
                return ["sdy.sharding" not in note and "mhlo.sharding" not in note for note in notes]

            build = made.executable_build_options
            if "mhlo.sharding" in module and "sdy." not in module:  # these are for GSPMD, and Shardy may abort on them
                build.use_shardy_partitioner = False
            build.allow_spmd_sharding_propagation_to_parameters = are_free("arg_attrs", len(main.type.inputs))
            build.allow_spmd_sharding_propagation_to_output = are_free("res_attrs", len(main.type.results))
        return made


def tiles_of(sharding: Any, devices: Sequence[Any], rank: int) -> Any:
    """The devices' numbers, with an axis for each axis of the tensor and a last one for its replicas."""
    if sharding is not None:
        sharding = jax.extend.sharding.get_hlo_sharding_from_serialized_proto(sharding.SerializeToString())
    if sharding is None or not sharding.is_tiled():
        return np.arange(len(devices)).reshape(*[1] * rank, -1)
    return np.reshape(list(sharding.tile_assignment_devices()), (*sharding.tile_assignment_dimensions()[:rank], -1))


def shards_of(array: Any, tiles: Any) -> list[Any]:
    """By device. Shards are of one size, so an uneven split pads the last ones."""
    sizes = [-(-size // count) for size, count in zip(array.shape, tiles.shape, strict=False)]
    shards = [np.zeros(sizes, array.dtype) for _ in range(tiles.size)]
    for place, device in np.ndenumerate(tiles):
        part = array[tuple(slice(at * size, (at + 1) * size) for at, size in zip(place, sizes, strict=False))]
        shards[device][tuple(map(slice, np.shape(part)))] = part
    return shards


def replicas_of(shards: Sequence[Any], tiles: Any, shape: Sequence[int]) -> list[Any]:
    def joined(numbers: Any, axis: int) -> Any:
        if not np.ndim(numbers):
            return shards[numbers]
        if len(numbers) == 1:
            return joined(numbers[0], axis + 1)
        return np.concatenate([joined(row, axis + 1) for row in numbers], axis).take(range(shape[axis]), axis)

    return [joined(numbers, 0) for numbers in np.moveaxis(tiles, -1, 0)]


def _bundled(buffers: Sequence[Any]) -> Any:
    """PJRT takes an argument's buffers as one array, and ignores how that claims to be sharded."""
    mesh = jax.sharding.Mesh(np.array([buffer.device for buffer in buffers]), ("all",))
    everywhere = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    return jax.make_array_from_single_device_arrays(buffers[0].shape, everywhere, buffers)


def _copy(buffer: Any) -> Any:
    return jax.device_put(buffer, buffer.device, may_alias=False)


def _read(buffer: Any) -> Any:
    """Through a copy, since JAX would remember the first reading, and refuses to reuse a buffer that NumPy can see."""
    return np.array(_copy(buffer))


_overwrite = jax.jit(lambda x: jax.lax.full_like(x, 1), donate_argnums=0, keep_unused=True)


def _damage(kept: Mapping[str, Any], results: Mapping[str, Any]) -> str | None:
    """Each holds buffers and their values. The results are overwritten one by one, to show any that share memory."""

    def changed(live: Mapping[str, Any]) -> str | None:
        for name, (buffers, values) in live.items():
            if any(x.is_deleted() or _read(x).tobytes() != y.tobytes() for x, y in zip(buffers, values, strict=True)):
                return name
        return None

    if name := changed(kept):
        return f"{name} was not donated, but the program has overwritten it"
    live = {**kept, **results}
    for result in results:
        jax.block_until_ready(list(map(_overwrite, live.pop(result)[0])))
        if name := changed(live):
            return f"{name} shares its memory with {result}"
    return None

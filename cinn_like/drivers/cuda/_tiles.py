"""Chooses the Triton tiles with which a program is checked, among those that XLA's autotuner would time.

XLA lists each product's candidates even with no GPU, and then falls back on the first. It shows the list only in its
log, which we read. So no rule of its search space is repeated here, and a tile is never one that it would not try.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

#: The option that forces a tile has had both names.
TILE_OPTIONS = ("xla_gpu_override_triton_config", "xla_gpu_override_gemm_autotuner")

#: For each product of a program: its sizes, and its candidates in XLA's order.
Candidates = list[tuple[str, list[str]]]

_PRODUCT = re.compile(r"Generating configs from search space: problem_size_\w+: (?P<sizes>\S+)")
_CANDIDATE = re.compile(r"surviving config = \{(?P<fields>[^}]*)\}")
_THREAD = re.compile(r"I\d+ \S+ +(\d+) ")

_TRITON_PRODUCT = re.compile(r'"kind":"__triton\w*_gemm')

_NATIVE_PRODUCT = re.compile(r"%gemm_fusion\S* = .*native_emitter_backend_config")

#: If the kinds below give fewer tiles than this, any others make up the number.
_LEAST = 2


@dataclass(frozen=True)
class TritonConfig:
    #: Those of XLA's `TritonGemmKey` that are not 0.
    fields: tuple[tuple[str, int], ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(tuple((name, int(value)) for name, value in re.findall(r"(\w+):(\d+)", text) if int(value)))

    def __getitem__(self, name: str) -> int:
        return dict(self.fields).get(name, 0)

    @property
    def as_option(self) -> str:
        """A protobuf in text. It has no spaces, so that XLA_FLAGS takes it without quotes."""
        return ",".join(f"{name}:{value}" for name, value in self.fields)

    @property
    def name(self) -> str:
        name = f"{self['block_m']}x{self['block_n']}x{self['block_k']}-w{self['num_warps']}-s{self['num_stages']}"
        return f"{name}-g{self['group_size']}" if self["group_size"] > 1 else name


def _is_pipelined(tile: TritonConfig) -> bool:
    """Its loads run ahead of the loop, with `cp.async`."""
    return tile["num_stages"] > 1


def _fills_a_warpgroup(tile: TritonConfig) -> bool:
    """Hopper multiplies such a tile with `wgmma`."""
    return tile["block_m"] >= 64 and tile["num_warps"] >= 4


#: A tile of each kind is taken where there is one, since Triton makes quite different code for them.
_KINDS: tuple[Callable[[TritonConfig], bool], ...] = (
    lambda tile: _is_pipelined(tile) and _fills_a_warpgroup(tile),
    _is_pipelined,
    _fills_a_warpgroup,
    lambda tile: tile["block_k"] > 16,  # a step of the loop has several instructions along k
)


def logging_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """They make XLA log the candidates. The plugin reads them once, as it is loaded."""
    modules = filter(None, ["dot_search_space=10", "triton=1", environment.get("TF_CPP_VMODULE")])
    return dict(TF_CPP_MIN_LOG_LEVEL="0", TF_CPP_VMODULE=",".join(modules))


def has_triton_product(hlo: str | None) -> bool:
    return _TRITON_PRODUCT.search(hlo or "") is not None


def has_native_product(hlo: str | None) -> bool:
    """XLA says nothing if it cannot compile a forced tile. It gives the product to its own emitter of loops."""
    return _NATIVE_PRODUCT.search(hlo or "") is not None


def candidates_in(log: str) -> Candidates:
    """Several threads may write to the log at once."""
    products: Candidates = []
    current: dict[str, list[str]] = {}
    for line in log.splitlines():
        thread = found[1] if (found := _THREAD.match(line)) else ""
        if product := _PRODUCT.search(line):
            current[thread] = []
            products.append((product["sizes"], current[thread]))
        elif (candidate := _CANDIDATE.search(line)) and thread in current:
            current[thread].append(candidate["fields"])
    return sorted(products)


def has_tensor_memory(ptx: str) -> bool:
    """Whether the PTX is for a GPU on which Triton multiplies large tiles with `tcgen05`."""
    return re.search(r"^\.target sm_1[01]\d", ptx, re.MULTILINE) is not None


def chosen_tiles(products: Candidates, avoids_tcgen05: bool = False) -> list[TritonConfig]:
    """At most three. They vary with the products' sizes, and with nothing else, so every run takes the same.

    The option forces one tile on all products of a program, so it must be a candidate of each.
    """
    lists = [list(map(TritonConfig.parse, candidates)) for _, candidates in products]
    if not lists:
        return []
    shared = {tile for tile in lists[0] if all(tile in each for each in lists) and not tile["is_tma_allowed"]}
    new = [tile for tile in shared if any(tile != each[0] for each in lists)]
    if avoids_tcgen05:
        new = [tile for tile in new if tile["block_m"] < 64 or tile["num_warps"] not in (4, 8)]
    sizes = " ".join(sizes for sizes, _ in products)
    left = sorted(new, key=lambda tile: (hashlib.sha256(f"{sizes} {tile.name}".encode()).digest(), tile.fields))
    chosen: list[TritonConfig] = []
    for is_of_kind in _KINDS:
        if not any(map(is_of_kind, chosen)):
            chosen += [tile for tile in left if is_of_kind(tile)][:1]
    return chosen + [tile for tile in left if tile not in chosen][: max(_LEAST - len(chosen), 0)]

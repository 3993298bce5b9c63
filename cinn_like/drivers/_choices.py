"""The paths that a GPU's autotuner could have taken in place of a simulated executable."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._environment import Choices, FurtherPath, Tile
from .cuda import TILE_OPTIONS, Candidates, chosen_tiles, has_tensor_memory, has_triton_product

#: With any of these, the user has taken the choice from the autotuner.
_DECIDING = (
    *TILE_OPTIONS,
    "xla_gpu_enable_triton_gemm",
    "xla_gpu_gemm_autotuner_override_file",
    "xla_gpu_override_triton_configs_file",
    "xla_force_config",
)

_ANY_TILE = "block_m:16,block_n:16,block_k:16,num_stages:1,num_warps:2,num_ctas:1"

_NO_TILE = "only Triton's fallback tile was checked"


def choices_of(
    hlo: str | None,
    ptx: Sequence[str],
    candidates: Candidates,
    options: Mapping[str, Any],
    library: Sequence[FurtherPath],
    takes: Callable[[str, str], bool],
) -> Choices:
    """`options` are all that the compile had, XLA_FLAGS too. `takes` says whether the compiler accepts an option."""
    if not has_triton_product(hlo) or not options.keys().isdisjoint(_DECIDING):
        return Choices()
    if str(options.get("xla_gpu_autotune_level")) == "0":  # a real GPU then takes the fallback too
        return Choices()
    if not candidates or not all(tiles for _, tiles in candidates):
        return Choices(tuple(library), True, f"{_NO_TILE}, since XLA's log lists no candidates that we can read")
    tiles = chosen_tiles(candidates, avoids_tcgen05=any(map(has_tensor_memory, ptx)))
    if not tiles:
        has_others = any(len(own) > 1 for _, own in candidates)
        caveat = f"{_NO_TILE}, since no other both suits all its products and can be simulated"
        return Choices(tuple(library), True, caveat if has_others else None)
    option = next((name for name in TILE_OPTIONS if takes(name, _ANY_TILE)), None)
    if option is None:
        return Choices(tuple(library), True, f"{_NO_TILE}, since this plugin has no option that we know to force one")
    paths = []
    for tile in tiles:
        words = f"Triton has the tile {tile.name}, as with `XLA_FLAGS=--{option}={tile.as_option}`"
        paths.append(Tile(f"tile-{tile.name}", words, {option: tile.as_option}, ["dot_general"]))
    return Choices((*library, *paths), True)


def flags_in(variable: str) -> dict[str, str]:
    """Of the text of XLA_FLAGS."""
    return dict(flag.removeprefix("--").partition("=")[::2] for flag in variable.split())

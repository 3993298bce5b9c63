"""Each model as a function, with its weights and a real input, and with another input."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from . import _gpt2, _llama, _minilm, _resnet
from ._hub import tokens_of, weights_of

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RESNET = "timm/resnet18.a1_in1k"
DISTILGPT2 = "distilbert/distilgpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"

_INPUTS = Path(__file__).parent / "inputs"
_TEXTS = [(_INPUTS / name).read_text().strip() for name in ("river.txt", "bread.txt")]


class Program(NamedTuple):
    fn: Callable[..., Any]
    args: tuple[Any, ...]
    #: The same weights, with another input.
    other_args: tuple[Any, ...]


def _encoder(dtype: str, tokens: int, layers: int | None) -> Program:
    weights = weights_of(MINILM, dtype, layers)
    return Program(
        _minilm.encode, *((weights, tokens_of(MINILM, text, tokens), np.ones(tokens, bool)) for text in _TEXTS)
    )


def _fine_tuning(dtype: str, tokens: int, layers: int | None) -> Program:
    """The tokens are four passages of a text, of which neighbors belong together."""
    weights = weights_of(MINILM, jnp.promote_types(dtype, "float32").name, layers)
    state, length = _minilm.OPTIMIZER.init(weights), tokens // 4

    def args(text: str) -> tuple[Any, ...]:
        passages = [" ".join(words) for words in np.array_split(text.split(), 4)]
        batch = np.stack([tokens_of(MINILM, passage, length) for passage in passages])
        return weights, state, batch, np.ones(batch.shape, bool)

    return Program(functools.partial(_minilm.fine_tune, dtype=dtype), *map(args, _TEXTS))


def _classifier(dtype: str, tokens: int, layers: int | None) -> Program:
    """It has one size."""
    weights = weights_of(RESNET, dtype)

    def args(photo: str) -> tuple[Any, ...]:
        pixels = np.asarray(Image.open(_INPUTS / photo)) / 255
        imagenet_mean, imagenet_deviation = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        return weights, ((pixels - imagenet_mean) / imagenet_deviation)[None].astype(dtype)

    return Program(_resnet.classify, args("cat.jpg"), args("coffee.jpg"))


def _language_model(
    repository: str, fn: Callable[..., Any], dtype: str, tokens: int, layers: int | None, *, generated: int = 0
) -> Program:
    weights = weights_of(repository, dtype, layers)
    return Program(fn, *((weights, tokens_of(repository, text, tokens - generated)) for text in _TEXTS))


PROGRAMS: dict[str, Callable[[str, int, int | None], Program]] = {
    "minilm": _encoder,
    "resnet18": _classifier,
    "distilgpt2": functools.partial(_language_model, DISTILGPT2, _gpt2.logits),
    "smollm2": functools.partial(_language_model, SMOLLM2, _llama.logits),
    "decode": functools.partial(_language_model, DISTILGPT2, _gpt2.decode, generated=_gpt2.STEPS),
    "decode_given": functools.partial(_language_model, DISTILGPT2, _gpt2.decode_given),
    "fine_tune": _fine_tuning,
}


def load(name: str, dtype: str = "float32", tokens: int = 128, layers: int | None = None) -> Program:
    """With `layers`, a transformer is cut off after so many."""
    return PROGRAMS[name](dtype, tokens, layers)


def in_float64(name: str, program: Program, outputs: Sequence[Any]) -> list[Any]:
    """The leaves of what the program gives with the same weights in float64, where a backend gave `outputs`."""
    with jax.enable_x64(True):
        args = jax.tree.map(
            lambda x: np.asarray(x, "float64") if jnp.issubdtype(x.dtype, jnp.floating) else x, program.args
        )
        if name == "decode":  # it follows the backend's tokens, since a near tie may go either way
            (weights, prompt), tokens = args, outputs[0]
            exact = tokens, jax.jit(_gpt2.decode_given)(weights, np.concatenate([prompt, tokens[:-1]]))
        else:
            exact = jax.jit(functools.partial(program.fn, dtype="float64") if name == "fine_tune" else program.fn)(
                *args
            )
        return [np.asarray(x) for x in jax.tree.leaves(exact)]

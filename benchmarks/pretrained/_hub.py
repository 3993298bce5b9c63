"""Fetches weights and tokenizers from Hugging Face, whose client keeps them in its cache."""

import re
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer, Truncation

#: What checkpoints hold beside the weights that the models use.
_UNUSED = re.compile(r"position_ids|^pooler\.|num_batches_tracked|\.attn\.bias")

_LAYER = re.compile(r"\b(?:layers?|h)\.(\d+)\.")


def weights_of(repository: str, dtype: str, layers: int | None = None) -> dict[str, NDArray[Any]]:
    """With `layers`, a transformer keeps only its first so many."""

    def is_kept(name: str) -> bool:
        is_too_deep = layers is not None and (layer := _LAYER.search(name)) and int(layer[1]) >= layers
        return not (is_too_deep or _UNUSED.search(name))

    with safe_open(hf_hub_download(repository, "model.safetensors"), "numpy") as file:
        names = filter(is_kept, file.keys())
        return {re.sub(r"^(transformer|model)\.", "", name): file.get_tensor(name).astype(dtype) for name in names}


def tokens_of(repository: str, text: str, count: int) -> NDArray[np.int32]:
    """The first `count`, among them any that the model wants around a text."""
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(count)
    if len(tokens := tokenizer.compile().encode(text).ids) < count:
        raise ValueError(f"the text has only {len(tokens)} tokens, and {count} were asked for")
    return np.array(tokens, np.int32)

"""Small programs as the users of JAX's libraries write them."""

from typing import Any

#: What a program returns: a function, and then its arguments.
Call = tuple[Any, ...]

"""The compilers that can be tested. Importing this package does not import jax: only opening a compiler does."""

from ._backend import OFFLINE, Backend, Environment, is_jax_variable
from ._compiler import Compiler, open_compiler

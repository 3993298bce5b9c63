"""The compilers that can be tested. Importing this package does not import jax: only opening a compiler does."""

from ._backend import CUDA_HLO, NO_KERNEL_RAN, WITHOUT_A_GPU, Backend, Environment, described, is_jax_variable
from ._compiler import Compiler, open_compiler

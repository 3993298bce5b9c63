"""The compilers that can be tested. Importing this package does not import jax: only opening a compiler does."""

from ._backend import (
    BUILT_IN,
    CUDA_HLO,
    ELSEWHERE,
    NO_KERNEL_RAN,
    WITHOUT_A_GPU,
    Backend,
    Environment,
    described,
    is_class,
    is_jax_variable,
)
from ._compiler import Reading, TextCompiler, XlaCompiler, open_compiler
from ._profile import MANTISSA_BITS, Accuracy, Arithmetic, Budget, Profile, Promise
from ._profile_file import PROFILE_VERSION, load_profile
from ._scope import Scope, package_of

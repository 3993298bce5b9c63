"""The compilers that can be tested. Importing this package does not import jax: only opening a compiler does."""

from ._answers import as_result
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
from ._calls import (
    CONTENTS,
    DISABLED_PASSES,
    EXECUTE,
    LOWER,
    PORTABLE,
    STANDALONE,
    BackendWorker,
    Controls,
    Execution,
    combined,
    typed,
    worker_for,
)
from ._compiler import Reading
from ._dumps import NO_PASS, dump_options, dumps_in

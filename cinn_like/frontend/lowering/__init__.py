"""Each op in terms of `jax.lax`, one module a family. Only the worker imports these."""

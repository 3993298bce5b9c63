"""The thunks of XLA's GPU runtime, by family. Importing a family enters it in the table."""

from . import collectives, control, copies, kernels, libraries

"""The ways in which a kernel does not come to its end."""


class Unknown(Exception):
    """The kernel needs what the interpreter lacks. The message names it."""


class Hang(Exception):
    """The kernel would never end."""


class LaunchFailure(Exception):
    """The launch gives no results, by its own fault."""


class Trap(LaunchFailure):
    """A thread has executed `trap`."""

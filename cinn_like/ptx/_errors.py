"""The ways in which a kernel does not come to its end."""


class Unknown(Exception):
    """The kernel needs what the interpreter lacks. The message names it."""


class Hang(Exception):
    """The kernel would never end."""


class Trap(Exception):
    """A thread has executed `trap`, so the launch fails."""

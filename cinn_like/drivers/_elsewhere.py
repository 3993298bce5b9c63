"""The backend of `cinn-like export` and `judge` where the user names none."""


class Elsewhere:
    name, version = "elsewhere", "0"
    device = "another machine"

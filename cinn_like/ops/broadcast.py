from cinn_like.ops._builder import Builder


class BroadcastOps(Builder):
    pass

from cinn_like.ops._builder import Builder


class PoolOps(Builder):
    pass

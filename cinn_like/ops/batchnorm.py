from cinn_like.ops._builder import Builder


class BatchnormOps(Builder):
    pass

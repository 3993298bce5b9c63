from cinn_like.ops._builder import Builder


class ConvOps(Builder):
    pass

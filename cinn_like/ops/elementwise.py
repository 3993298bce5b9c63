from cinn_like.ops._builder import Builder


class ElementwiseOps(Builder):
    pass

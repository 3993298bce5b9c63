from cinn_like.ops._builder import Builder


class SlicingOps(Builder):
    pass

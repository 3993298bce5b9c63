from cinn_like.ops._builder import Builder


class LayoutOps(Builder):
    pass

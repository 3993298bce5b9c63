from cinn_like.ops._builder import Builder


class LinalgOps(Builder):
    pass

from cinn_like.ops._builder import Builder


class MatmulOps(Builder):
    pass

from cinn_like.ops._builder import Builder


class RandomOps(Builder):
    pass

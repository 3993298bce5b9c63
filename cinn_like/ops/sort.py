from cinn_like.ops._builder import Builder


class SortOps(Builder):
    pass

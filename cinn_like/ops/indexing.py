from cinn_like.ops._builder import Builder


class IndexingOps(Builder):
    pass

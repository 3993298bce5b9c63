from cinn_like.ops._builder import Builder


class CreationOps(Builder):
    pass

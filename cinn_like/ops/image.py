from cinn_like.ops._builder import Builder


class ImageOps(Builder):
    pass

from .. import LAZY


def is_lazy():
    return LAZY

"""How the simulation's parts say that the conductor has done harm."""


class Broken(BaseException):
    """A promise was broken. The conductor cannot catch this."""


def promise(condition, what):
    if not condition:
        raise Broken(what)

"""Finds a repository's forge: from CI's variables, else from the address of `origin`.

A forge is a module of this package with:

NAME                      for messages
SELF_HOSTED               a sentence on how to name a server of one's own
is_named()                whether variables name a repository on it, which wins over any address
connect(host, path, say)  its `Forge`; None unless the variables or that address are its own
"""

import re
from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules

from adfmig_ci import forges
from adfmig_ci.errors import Problem
from adfmig_ci.forges.model import Forge

_ADDRESS = re.compile(r"(?:\w+://)?(?:[^/]*@)?(?P<host>[^/:@]+)(?::\d+(?=/))?[:/]/?(?P<path>.+?)/?")


def connect(origin: str, say: Callable[[str], None]) -> Forge:
    """Makes no request. A token goes only to a host that a variable names, or that is known to be its own."""
    address = _ADDRESS.fullmatch(origin)
    host, path = (address["host"].lower(), address["path"]) if address else ("", "")
    modules = (import_module(f"{forges.__name__}.{each.name}") for each in iter_modules(forges.__path__))
    known = [each for each in modules if hasattr(each, "NAME")]
    for module in [each for each in known if each.is_named()] or known:
        forge: Forge | None = module.connect(host, path, say)
        if forge:
            return forge
    raise Problem(
        f"origin is not known to be on {' or '.join(each.NAME for each in known)}. "
        + " ".join(each.SELF_HOSTED for each in known if each.SELF_HOSTED)
    )

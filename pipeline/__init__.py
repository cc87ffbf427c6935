"""The application around the algorithms of `stages`. Programs start with `from pipeline import Site`."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.service.site import Site

__all__ = ["Site"]


def __getattr__(name: str) -> Any:
    # On demand, since every command imports this package and few need the models' libraries.
    if name != "Site":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    before = dict(os.environ)
    from pipeline.service.site import Site

    # OpenCV and threadpoolctl set variables as they are imported, which would reach the program's children.
    for added in os.environ.keys() - before.keys():
        del os.environ[added]
    os.environ.update(before)
    return Site

"""The application around the algorithms of `stages`. Programs start with `from pipeline import Site`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.service.site import Site

__all__ = ["Site"]


def __getattr__(name: str) -> Any:
    # On demand, since every command imports this package and few need the models' libraries.
    if name != "Site":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pipeline.service.site import Site

    return Site

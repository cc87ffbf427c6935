"""The settings of a site's rules."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from pipeline.settings.section import Section
from pipeline.settings.values import Duration, Hours, Several

MAX_RULES, MAX_ROUTE = 1000, 16
# For each kind of rule: an example of the key that it needs, and the keys that it takes.
_KEYS = {
    "enters": ("", ()),
    "dwells": ("for: 10m", ("for",)),
    "route": ("", ("within",)),
    "occupancy": ("above: 12", ("above", "for")),
}
_USUAL_ROUTE_SECONDS, _LONGEST_SECONDS = 3600, 7 * 86400


class RuleSettings(Section):
    """One rule. A place is CAMERA, CAMERA/ZONE or site."""

    enters: str | None = None
    dwells: str | None = None
    route: Annotated[tuple[str, ...], Field(min_length=2, max_length=MAX_ROUTE)] | None = None
    occupancy: str | None = None
    lasting: Duration | None = Field(default=None, alias="for")
    within: Duration | None = None
    above: Annotated[int, Field(ge=0)] | None = None
    gap: Duration | None = None
    hours: Hours | None = None
    names: Several[str] = ()
    cooldown: Duration = 0

    @property
    def kind(self) -> str:
        return next(kind for kind in _KEYS if getattr(self, kind))

    @property
    def places(self) -> tuple[str, ...]:
        return self.route or (getattr(self, self.kind),)

    @property
    def facts(self) -> dict[str, Any]:
        """As a gallery keeps it."""
        seconds = (self.within or _USUAL_ROUTE_SECONDS) if self.route else self.lasting or 0
        names = sorted(name.casefold() for name in self.names)
        own = {"kind": self.kind, "places": self.places, "seconds": seconds, "above": self.above or 0}
        return own | {"names": names, "gap": self.gap, "hours": self.hours, "cooldown": self.cooldown}

    @model_validator(mode="after")
    def _one_whole_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in _KEYS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KEYS)}, as in {{enters: dock/gate}}")
        given = {"for": self.lasting, "within": self.within, "above": self.above}
        required, allowed = _KEYS[self.kind]
        if required and given[required.partition(":")[0]] is None:
            raise ValueError(f"{self.kind} needs a key such as {required}")
        if stray := [key for key, value in given.items() if value is not None and key not in allowed]:
            raise ValueError(f"{stray[0]} does not go with {self.kind}")
        if max(self.lasting or 0, self.within or 0, self.gap or 0) > _LONGEST_SECONDS:
            raise ValueError("for, within and gap may be a week at most")
        if any(one == other for one, other in pairwise(self.places)):
            raise ValueError("a route names the same place twice in a row")
        return self

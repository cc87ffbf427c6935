"""What the command line asks of a run."""

import re
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pipeline.gallery.opening import Address
from pipeline.settings import Settings
from stages.errors import InputError

Role = Literal["whole", "worker", "matcher"]


@dataclass(frozen=True)
class Share:
    """Which of a site's cameras one process reads: those named, every Nth from the Kth, or else all."""

    only: tuple[str, ...] = ()
    shard: str | None = None

    def cameras(self, settings: Settings) -> list[str]:
        names = list(settings.cameras)
        if self.shard:
            match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", self.shard.strip())
            if not match or not 1 <= int(match[1]) <= int(match[2]):
                raise InputError("--shard is K/N with K from 1 to N, such as 1/4.")
            if int(match[1]) > len(names):
                raise InputError(f"Shard {self.shard} is empty, since there are {len(names)} cameras.")
            return names[int(match[1]) - 1 :: int(match[2])]
        # A name may hold a comma, so a whole name comes first.
        asked = [
            part.strip() for text in self.only for part in ([text] if text in names else text.split(","))
        ]
        if unknown := [name for name in asked if name not in names]:
            raise InputError(
                f"--only: there is no camera '{unknown[0]}'. The choices are: {', '.join(names[:20])}."
            )
        return [name for name in names if name in asked or not asked]


@dataclass(frozen=True)
class Plan:
    """One run.

    Attributes:
        gallery: None for a replay's own.
        role: a worker reads cameras and a matcher matches, with Redis between them. "whole" does both.
        stop, reload: set to end the run, and to have the settings file read again.
    """

    settings_file: Path
    out: Path
    gallery: Address | None = None
    role: Role = "whole"
    share: Share = field(default_factory=Share)
    overwrite: bool = False
    video: bool = False
    send_alerts: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    reload: threading.Event = field(default_factory=threading.Event)

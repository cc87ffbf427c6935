"""All of a live run's cameras, shared among its workers."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain

from pipeline.messages import Message
from pipeline.monitoring import CameraHealth
from pipeline.runtime.live_cameras import LiveCameras
from pipeline.runtime.transport import Mailbox, discard_the_rest
from pipeline.runtime.workers import Workers, process_count
from pipeline.service.models import SiteModels
from stages.errors import ReidError
from stages.reading.frame import Preview

# Fewer cameras do not repay the memory of a process.
_CAMERAS_PER_PROCESS = 4
_WAITING_MESSAGES = 64


class LiveSite:
    """Loads the models, but reads no camera before `follow_settings`. Whatever it starts, `stack` ends."""

    def __init__(self, site: SiteModels, halt: threading.Event, stack: ExitStack) -> None:
        count, asked = len(site.cameras), site.settings.inference.processes
        workers = Workers(site, halt, process_count(count, count // _CAMERAS_PER_PROCESS, asked), count)
        stack.enter_context(closing(workers)).load_models()
        self._site, self._messages = site, Mailbox(_WAITING_MESSAGES)
        # This process comes last, since it also matches.
        self._groups = [stack.enter_context(each.job(LiveCameras)) for each in reversed(workers.all)]
        self._group_of: dict[str, LiveCameras] = {}
        streams = (chain.from_iterable(iter(group.waiting, None)) for group in self._groups)
        self._threads = [
            threading.Thread(target=self._messages.fill, args=(each,), daemon=True) for each in streams
        ]
        for thread in self._threads:
            thread.start()
        stack.callback(self._abandon)

    def follow_settings(self) -> None:
        """A camera stays with its worker, and a new one goes to the worker that has the fewest."""
        site = self._site
        group_of = {name: self._group_of[name] for name in site.cameras if name in self._group_of}
        for name in site.cameras:
            group_of.setdefault(name, min(self._groups, key=[*group_of.values()].count))
        self._group_of = {name: group_of[name] for name in site.cameras}
        for group in self._groups:
            group.follow(site.settings, [name for name, own in self._group_of.items() if own is group])

    def health(self) -> dict[str, CameraHealth]:
        found = {name: own for group in self._groups for name, own in group.health().items()}
        return {name: found[name] for name in self._group_of if name in found}

    def preview(self, name: str, side: int, rouse: bool) -> Preview | None:
        """A camera's latest frame with its people. With `rouse`, an empty scene is decoded for a moment."""
        group = self._group_of.get(name)
        return None if group is None else group.preview(name, side, rouse)

    def waiting(self) -> list[Message]:
        """Some of what has come, after a short wait if nothing has."""
        return self._messages.take() or []

    def last_messages(self) -> Iterator[Message]:
        """Stops the cameras, which ends their open tracks."""
        for group in self._groups:
            group.stop()
        return chain.from_iterable(iter(partial(self._messages.take, self._threads), None))

    def _abandon(self) -> None:
        for group in self._groups:
            with suppress(ReidError):
                group.stop()
        discard_the_rest(partial(self._messages.take, self._threads))

"""What a live run's processes say of themselves, so that any console can tell whether they still run."""

import json
import time
from collections.abc import Mapping

from pipeline.digests import digest
from pipeline.events import iso_time
from pipeline.gallery import tables
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import json_rows
from pipeline.gallery.store import Snapshot
from pipeline.monitoring import CameraHealth
from pipeline.service.views import JsonObject

REPORT_SECONDS = 4
STOPPED = "stopped"
_SILENT_SECONDS = 3 * REPORT_SECONDS


def shapes_digest(zones: Mapping, privacy_masks: object) -> str:
    return digest(json.dumps([zones, privacy_masks], sort_keys=True))


def camera_status(camera: CameraHealth) -> JsonObject:
    return {
        "at": time.time(),
        "state": camera.state,
        "fps": round(camera.fps, 1),
        "frame_age_seconds": round(camera.lag, 2),
        "dropped": camera.counts["dropped"],
        "in_view": camera.in_view,
        "shapes": camera.shapes,
    }


def site_status(snapshot: Snapshot, running: Mapping[str, CameraHealth]) -> JsonObject:
    """The `run` is "running", "stopped", or None where there has been no live one.

    `running` has the cameras of this process, which need no report.
    """
    reported = json_rows(snapshot, tables.STATUS) | {
        name: camera_status(own) for name, own in running.items()
    }
    for name, facts in reported.items():
        if facts["state"] == STOPPED or time.time() - facts["at"] > _SILENT_SECONDS:
            reported[name] = {"state": STOPPED, "at": facts["at"]}
    run = reported.get(tables.RUN[1]) or ({"state": "running", "at": time.time()} if running else None)
    unread = {"state": STOPPED} if run else {}
    return {
        "run": run and run["state"],
        "heard_at": run and iso_time(run["at"]),
        "settings_problem": next(filter(None, (each.get("problem") for each in reported.values())), None),
        "cameras": {name: reported.get(name, unread) for name in read_profile(snapshot).cameras},
    }

"""What a run tells the user: alerts as they happen, and a summary at the end."""

from collections import Counter
from datetime import datetime
from typing import Any

from rich.text import Text

from pipeline.console import console
from pipeline.events import Event
from pipeline.gallery.gallery import Gallery
from pipeline.run.mosaic import identity_colour
from pipeline.run.output import Output
from pipeline.run.site import Site
from stages.records import Sighting
from stages.tracking.quality import SMALLEST_HEIGHT

_COUNTS = "frames", "dropped", "damaged_packets", "looks", "detections", "crops", "tracks", "tracks_with_gait"
_SKIPPED = {
    "too_small": f"too small (under {SMALLEST_HEIGHT} pixels tall)",
    "too_brief": "too brief (in view for under a second)",
    "never_clear": "never clear of other people",
    "never_moved": "never moved, like a mannequin",
}


class Report:
    """Passes sightings to the gallery, and its events to the terminal and the output folder."""

    def __init__(self, site: Site, gallery: Gallery, output: Output, timed: bool) -> None:
        self._site, self.gallery, self.output, self._timed = site, gallery, output, timed
        self._events: Counter[str] = Counter()
        self._warned = False

    def add_sighting(self, sighting: Sighting) -> None:
        for event in self.gallery.add(sighting):
            self._publish(event)
        if self.gallery.matcher.scorer.strangers_look_alike and not self._warned:
            self._warned = True
            console.print("Strangers look alike here, as in uniforms or infrared, so a match now needs more.")

    def add_event(self, event: Event) -> None:
        self.gallery.add_event(event)
        self._publish(event)

    def _publish(self, event: Event) -> None:
        self._events[event["type"]] += 1
        self.output.add_event(event, self.gallery)
        moment = datetime.fromisoformat(event["time"])
        clock = f"{moment.astimezone() if self._timed else moment:%H:%M:%S.%f}"[:-5]
        console.print(Text.assemble((clock, "dim"), "  ", *_sentence(event)))

    def finish(self, cameras: dict[str, dict[str, Any]], seconds: float, **facts: Any) -> None:
        summary = {
            "seconds": round(seconds, 2),
            **facts,
            "detector": self._site.detector.name,
            "appearance": self._site.embedder.fingerprint,
            "precision": self._site.embedder.precision,
            "identities": self.gallery.matcher.people,
            "handoffs": self._events["handoff"],
            "corrections": self._events["correction"],
            "cameras": cameras,
        }
        self.output.write_summary(summary)
        console.print()
        for name, camera in cameras.items():
            console.print(f"{name}: {_camera_line(camera)}", style="red" if camera["errors"] else None)
        frames = sum(camera["frames"] for camera in cameras.values())
        console.print(
            f"{summary['identities']} people, {summary['handoffs']} hand-offs, {frames / max(seconds, 1e-3):.0f} "
            f"frames a second. Results are in {self.output.folder}",
            style="bold",
        )
        if not summary["handoffs"] and summary["identities"]:
            alone = sum(camera["tracks"] > 0 for camera in cameras.values()) < 2
            console.print(
                "No hand-offs: "
                + ("only one camera saw people." if alone else "nobody new was matched across cameras.")
            )


def camera_summary(counts: Counter[str], errors: list[str], **facts: Any) -> dict[str, Any]:
    skipped = {reason: counts[reason] for reason in _SKIPPED}
    return {name: int(counts[name]) for name in _COUNTS} | {"skipped": skipped, "errors": errors} | facts


def _sentence(event: Event) -> list[str | tuple[str, str]]:
    if event["type"] == "handoff":
        person = (
            f"person {event['identity']}",
            "bold rgb({},{},{})".format(*identity_colour(event["identity"])),
        )
        gait = "" if event["evidence"]["gait"] is None else ", with gait"
        route = f"{event['from']['camera']} -> {event['to']['camera']}"
        return ["ALERT ", person, f"  {route}  (score {event['score']:.2f}{gait})"]
    if event["type"] == "lead":
        return [
            f"Weak lead: person {event['identity']} walks like person {event['resembles']}, in other clothes."
        ]
    if event["type"] == "merge":
        return [(f"Person {event['absorbed']} is person {event['identity']}.", "dim")]
    if event["type"] == "correction":
        return [(f"CORRECTION  later evidence withdraws an alert at {event['to']['camera']}", "yellow")]
    if event["type"] == "camera_offline":
        return [(f"{event['camera']} is offline: {event['reason']}. Trying again.", "red")]
    return [f"{event['camera']} is online."]


def _camera_line(camera: dict[str, Any]) -> str:
    if not camera["frames"]:
        return "; ".join(camera["errors"]) or "no frames were read."
    line = f"{camera['frames']} frames, {camera['tracks']} tracks ({camera['tracks_with_gait']} with gait)."
    if not camera["tracks"]:
        reasons = [f"{count} {_SKIPPED[reason]}" for reason, count in camera["skipped"].items() if count]
        line += f" Skipped: {', '.join(reasons)}." if reasons else " No people were found."
    if camera["dropped"]:
        line += f" {camera['dropped']} frames were dropped to keep up."
    if camera["damaged_packets"]:
        line += f" {camera['damaged_packets']} damaged packets were passed over."
    return " ".join([line, *camera["errors"][:3]])

"""The words in which a run tells of alerts, and of what it has done."""

from collections import Counter
from collections.abc import Mapping
from datetime import tzinfo
from pathlib import Path
from typing import Any

from rich.text import Text

from pipeline.events import Event, iso_time
from pipeline.messages import Batch, frame_rate
from pipeline.monitoring import CameraHealth
from pipeline.printing import clock, event_words, percent, title
from pipeline.service.footage import laid_end_to_end
from pipeline.service.mosaic import identity_colour
from pipeline.terminal import tell
from stages.tracking.quality import SMALLEST_HEIGHT

_COUNTS = (
    "frames",
    "undecoded",
    "dropped",
    "damaged_packets",
    "looks",
    "detections",
    "crops",
    "tracks",
    "tracks_with_gait",
)
SKIPPED = {
    "too_small": f"too small (under {SMALLEST_HEIGHT} pixels tall)",
    "too_brief": "too brief (in view for under a second)",
    "never_clear": "never clear of other people",
    "never_moved": "never moved, and not clearly a person",
}


def tell_event(event: Event, has_rules: bool, zone: tzinfo | None) -> None:
    """Where a site has rules, hand-offs are only the trail behind their alerts."""
    tell(Text.assemble((clock(event["time"], zone), "dim"), "  ", *_sentence(event, has_rules)), event=event)


def tell_summary(summary: dict[str, Any], folder: Path) -> None:
    cameras = summary["cameras"]
    for name, camera in cameras.items():
        tell(f"{name}: {_camera_line(camera)}", "red" if camera["errors"] else None)
    rate = sum(camera.get("new_frames", camera["frames"]) for camera in cameras.values()) / max(
        summary["seconds"], 1e-3
    )
    figures = [f"{rate:.0f} frames a second"] if rate else []
    if "identities" in summary:
        figures[:0] = f"{summary['identities']} people", f"{summary['handoffs']} hand-offs"
    if "rule_alerts" in summary:
        figures.insert(0, f"{summary['rule_alerts']} alerts")
    tell(f"{', '.join(figures)}. Results are in {folder}", "bold", summary=summary)
    if cameras and summary.get("identities") and not summary["handoffs"] and "rule_alerts" not in summary:
        alone = sum(camera["tracks"] > 0 for camera in cameras.values()) < 2
        reason = "only one camera saw people" if alone else "nobody new was matched across cameras"
        tell(f"No hand-offs: {reason}.")


def skipped_tracks(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[reason]} {words}" for reason, words in SKIPPED.items() if counts[reason])


def camera_summary(counts: Counter[str], errors: list[str], **facts: Any) -> dict[str, Any]:
    skipped = {reason: counts[reason] for reason in SKIPPED}
    return {name: int(counts[name]) for name in _COUNTS} | {"skipped": skipped, "errors": errors} | facts


def status_line(name: str, camera: CameraHealth) -> str:
    if camera.state != "online":
        return f"{name}: {camera.state}"
    skipping = f". It skips everyone: {camera.skipping}" if camera.skipping else ""
    dropped = camera.counts["dropped"]
    return f"{name}: online, {camera.fps:.0f} fps, {camera.in_view} in view, {dropped} dropped{skipping}"


def live_summary(camera: CameraHealth) -> dict[str, Any]:
    errors = [] if camera.counts["frames"] else [f"no frames came ({camera.state})"]
    return camera_summary(camera.counts, errors, connections=camera.counts["connections"])


def recording_summary(
    batches: list[Batch], errors: list[str], notes: list[str], new_frames: int
) -> dict[str, Any]:
    """Sums up all of a camera's batches, whether this run or an earlier one played them."""
    counts = sum((Counter(batch.counts) for batch in batches), Counter[str]())
    start = min((each.start for each in batches), default=0)
    spans = [
        span._replace(first_frame=span.first_frame + shift, last_frame=span.last_frame + shift)
        for batch, shift in laid_end_to_end(batches)
        for span in batch.timeline
    ]
    return camera_summary(
        counts,
        errors,
        new_frames=new_frames,
        start=iso_time(start) if batches and batches[0].timed else None,
        fps=round(frame_rate(spans), 3),
        spans=[each._asdict() | {"start": iso_time(each.start), "end": iso_time(each.end)} for each in spans],
        view=batches[-1].view if batches else None,
        notes=notes,
    )


def _sentence(event: Event, has_rules: bool) -> list[str | tuple[str, str]]:
    kind, (heading, words) = event["type"], event_words(event)
    if kind == "rule":
        return [(f"ALERT {heading}", "bold red"), f"  {words}"]
    if kind == "watchlist" or (kind == "handoff" and not has_rules):
        person = title(event), "bold rgb({},{},{})".format(*identity_colour(event["identity"]))
        gait = "" if event["evidence"]["gait"] is None else ", with gait"
        word, origin = (
            ("ALERT", f"{event['from']['camera']} ->") if kind == "handoff" else ("WATCHLIST", "at")
        )
        # An event that an older release stored, but had not yet shown, has none.
        odds = f"probability {percent(event['probability'])}{gait}" if "probability" in event else "a match"
        return [f"{word} ", person, f"  {origin} {event['to']['camera']}  ({odds})"]
    if kind == "correction" and not event.get("stands") and ("rule" in event or not has_rules):
        return [(f"CORRECTION  {words}", "yellow")]
    if kind == "lead":
        return [f"{heading}: {words}."]
    return (
        [(words, "red")]
        if kind == "camera_offline"
        else [(f"{words}.", "" if kind == "camera_online" else "dim")]
    )


def _camera_line(camera: dict[str, Any]) -> str:
    if not camera["frames"]:
        return "; ".join(camera["errors"]) or "no frames were read."
    line = f"{camera['frames']} frames, {camera['tracks']} tracks ({camera['tracks_with_gait']} with gait)."
    if not camera["tracks"]:
        reasons = skipped_tracks(camera["skipped"])
        line += f" Skipped: {reasons}." if reasons else " No people were found."
    if camera["dropped"]:
        line += f" {camera['dropped']} frames were dropped to keep up."
    if camera["damaged_packets"]:
        line += f" {camera['damaged_packets']} damaged packets were passed over."
    return " ".join([line, *camera["errors"][:3]])

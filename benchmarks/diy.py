"""What a capable user would glue together: Ultralytics' tracking, OSNet's track means, and one threshold.

It has two advantages over a live pipeline: it sees whole tracks, and its threshold is chosen on the answers.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.peer import EXPORT, TRACKING
from pipeline.evaluation.site import JudgedReplay
from pipeline.events import iso_time
from pipeline.mot import mot_path, write_mot
from stages.appearance.embedders import load_embedder
from stages.boxes import sizes, window
from stages.quiet import silence_libraries
from stages.reading.frame import View
from stages.reading.recording import Recording
from stages.vectors import unit

OSNET = "osnet_x0_25_msmt17.onnx"
THRESHOLDS = [round(0.6 + 0.025 * step, 3) for step in range(13)]
FPS, SHORTEST, EVERY = 10, 5, 3


@dataclass
class Track:
    camera: str
    frames: np.ndarray
    boxes: np.ndarray
    vector: np.ndarray

    def place(self):
        middle = len(self.frames) // 2
        return {"camera": self.camera, "frame": int(self.frames[middle]), "box": self.boxes[middle].tolist()}


def follow(name, camera, models, embedder):
    """One camera's tracks, and its summary."""
    silence_libraries()
    import ultralytics

    model, seen = ultralytics.YOLO(models / EXPORT, task="segment"), defaultdict(list)
    for frame in Recording(Path(camera["source"]), View(camera["crop"])).frames():
        (result,) = model.track(np.ascontiguousarray(frame.image[..., ::-1]), persist=True, **TRACKING)
        for number, box in zip(
            result.boxes.id.tolist() if result.boxes.is_track else (), result.boxes.xyxy.numpy(), strict=False
        ):
            seen[number].append(
                (frame.number, frame.to_source(box), frame.image[window(box, frame.shape)].copy())
            )
    tracks = []
    for frames, boxes, crops in (zip(*rows, strict=True) for rows in seen.values() if len(rows) >= SHORTEST):
        tracks.append(
            Track(name, np.array(frames), np.array(boxes), unit(embedder(crops[::EVERY]).mean(axis=0)))
        )
    view = frame.to_source(np.array([0, 0, *frame.shape[::-1]])).tolist()
    return tracks, {"frames": frame.number, "fps": FPS, "start": None, "view": view}


def link(tracks, threshold):
    """Each person's tracks, and the hand-offs. One person is not two tracks of one camera at once."""
    people, events = [], []
    for track in sorted(tracks, key=lambda track: track.frames[0]):
        free = [
            p
            for p in people
            if not any(t.camera == track.camera and t.frames[-1] >= track.frames[0] for t in p)
        ]
        scores = [unit(sum(each.vector for each in person)) @ track.vector for person in free]
        if max(scores, default=0) < threshold:
            people.append([track])
            continue
        person = free[np.argmax(scores)]
        if person[-1].camera != track.camera:
            places = {"from": person[-1].place(), "to": track.place()}
            events.append({"type": "handoff", "time": iso_time(track.frames[-1] / FPS), **places})
        person.append(track)
    return people, events


def best_scores(out, cameras, models, labels):
    """The threshold with the highest IDF1, and its scores."""
    embedder = load_embedder(OSNET, models)
    followed = {name: follow(name, camera, models, embedder) for name, camera in cameras.items()}
    out.mkdir(parents=True, exist_ok=True)
    (out / "summary.json").write_text(
        json.dumps({"cameras": {name: each[1] for name, each in followed.items()}})
    )
    scores = {}
    for threshold in THRESHOLDS:
        people, events = link([track for tracks, _ in followed.values() for track in tracks], threshold)
        (out / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        for name in cameras:
            rows = [
                np.column_stack([t.frames, np.full(len(t.frames), identity), t.boxes[:, :2], sizes(t.boxes)])
                for identity, person in enumerate(people, 1)
                for t in person
                if t.camera == name
            ]
            write_mot(mot_path(out, name), np.concatenate(rows))
        scores[threshold] = JudgedReplay.read(out, labels).scores()
    return max(scores.items(), key=lambda item: item[1]["idf1"])

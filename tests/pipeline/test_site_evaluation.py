import numpy as np
import pytest

from pipeline.evaluation.site import JudgedReplay
from pipeline.evaluation.site_labels import labels_from_rows, read_labels
from pipeline.evaluation.site_sheets import draw_errors
from pipeline.evaluation.site_tracking import tracking_scores
from stages.errors import InputError
from tests.support.painted import EAST, WEST, PaintDetector, film, scene
from tests.support.runs import replay


def rows(person, frames, left=10, counts=1):
    return np.array([[frame, person, left, 10, 20, 50, counts] for frame in frames], float)


def test_idf1_uses_one_assignment_over_all_cameras():
    truth = labels_from_rows(rows(1, range(10)))
    assert tracking_scores([(truth, labels_from_rows(rows(7, range(10))))] * 2)["idf1"] == 100
    renamed = [(truth, labels_from_rows(rows(identity, range(10)))) for identity in (7, 8)]
    assert tracking_scores(renamed)["idf1"] == 50


def test_a_label_mostly_outside_the_camera_is_neither_missed_nor_false():
    truth = labels_from_rows(np.vstack([rows(1, range(10)), rows(2, range(10), left=90)]), (0, 0, 100, 100))
    at_edge = rows(2, range(5), left=90) - (0, 0, 0, 0, 10, 0, 0)
    assert (
        tracking_scores([(truth, labels_from_rows(np.vstack([rows(1, range(10)), at_edge])))])["idf1"] == 100
    )


def test_wrong_labels_are_explained(tmp_path):
    for text, expected in (
        ("frame;person\n", "no column 'frame'"),
        ("frame,person,left,top,width,height\n1,x,1,1,1,1", "line 2"),
        ("camera,frame,person,left,top,width,height\nb,1,1,1,1,1,1", "camera 'b'"),
    ):
        (tmp_path / "labels.csv").write_text(text)
        with pytest.raises(InputError, match=expected):
            read_labels(tmp_path / "labels.csv", {"a": (0, 0, 9, 9)})


def test_a_replay_is_judged_and_its_errors_are_drawn(tmp_path):
    walkers = {"west": WEST, "east": EAST}
    cameras = {name: str(film(tmp_path / f"{name}.mp4", each, 9)) for name, each in walkers.items()}
    replay(tmp_path, cameras)

    def judged(people):
        lines = ["camera,frame,person,left,top,width,height"]
        for name, each in walkers.items():
            for walker, person in zip(each, people[name], strict=True):
                for frame in range(90):
                    for box in PaintDetector()(scene([walker], frame / 10), False).boxes[:1]:
                        lines.append(
                            ",".join(map(str, (name, frame + 1, person, *box[:2], *(box[2:] - box[:2]))))
                        )
        (tmp_path / "labels.csv").write_text("\n".join(lines))
        return JudgedReplay.read(tmp_path / "out", tmp_path / "labels.csv")

    right, wrong = judged({"west": (1, 2), "east": (3, 1)}), judged({"west": (1, 2), "east": (1, 3)})
    scores = right.scores()
    assert (scores["precision"], scores["recall"], scores["arrivals"]) == (100, 100, 1)
    assert scores["idf1"] > 90 and 0 < scores["median_delay_seconds"] < 2
    assert (wrong.scores()["precision"], wrong.scores()["recall"]) == (0, 0)
    assert draw_errors(right, tmp_path / "none") == 0
    assert draw_errors(wrong, tmp_path / "sheets") == 4
    assert {file.name.split("-")[0] for file in (tmp_path / "sheets").iterdir()} == {
        "wrong",
        "mixed",
        "split",
        "missed",
    }

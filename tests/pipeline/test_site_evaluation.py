import numpy as np
import pytest

from pipeline.evaluation.site import JudgedReplay
from pipeline.evaluation.site_labels import labels_from_rows, read_labels
from pipeline.evaluation.site_sheets import draw_errors
from pipeline.evaluation.site_tracking import frame_steps, tracking_scores
from pipeline.mot import write_mot
from stages.errors import InputError
from tests.support.painted import EAST, WEST, PaintDetector, film, scene
from tests.support.runs import replay, summary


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


@pytest.mark.parametrize("seed", range(5))
def test_the_scores_equal_trackevals(seed):
    metrics, rng = pytest.importorskip("trackeval.metrics"), np.random.default_rng(seed)
    truth = np.vstack(
        [rows(person, range(rng.integers(60), rng.integers(61, 120)), 8 * person) for person in range(6)]
    )
    found = truth + np.c_[np.zeros((len(truth), 2)), rng.normal(0, 3, (len(truth), 4)), np.zeros(len(truth))]
    found[:, 1] = (found[:, 1] + found[:, 0] // rng.integers(20, 50)) % 8
    cameras = [
        (
            labels_from_rows(truth[rng.random(len(truth)) < 0.9]),
            labels_from_rows(found[rng.random(len(found)) < 0.7]),
        )
    ]
    steps = frame_steps(cameras)
    data = {"num_timesteps": len(steps), "similarity_scores": [step.overlaps for step in steps]}
    for side, name in enumerate(("gt", "tracker")):
        numbers = data[f"{name}_ids"] = [step[side] for step in steps]
        data |= {
            f"num_{name}_ids": np.concatenate(numbers).max() + 1,
            f"num_{name}_dets": sum(map(len, numbers)),
        }
    theirs = {**metrics.CLEAR().eval_sequence(data), **metrics.Identity().eval_sequence(data)}
    theirs |= metrics.HOTA().eval_sequence(data)
    expected = [100 * np.mean(theirs[name]) for name in ("IDF1", "HOTA", "MOTA", "CLR_Re", "CLR_Pr")]
    assert list(tracking_scores(cameras).values()) == pytest.approx([*expected, theirs["IDSW"]], abs=0.051)
    assert theirs["IDSW"] > 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1,7,11.5,21,20,50,1,-1,-1,-1\n"),
        ("a.txt", "1,7,11.5,21,20,50,1,3.2,7,0\n"),
        ("a.txt", "1 7 11.5 21 20 50\r\n\r\n"),
        ("a.txt", "1,7,11.5,21,20,50,1,1,1\n1,8,60,1,30,20,1,3,1\n1,9,60,30,20,50,1,7,1\n"),
        ("a/gt/gt.txt", "1\t7\t11.5\t21\t20\t50\t1\t1\t0.8\n"),
        ("a.csv", "\ufeffLabels\nFrame;Person;Left;Top;Width;Height\n1;7;10,5;20;20;50\n;;;;;\n"),
        (
            "a.csv",
            "frame\tperson\tleft\ttop\twidth\theight\tclass\n1\t7\t10.5\t20\t20\t50\tperson\n1\t8\t1\t1\t9\t9\tcar\n",
        ),
    ],
)
def test_each_form_of_a_label_is_the_same_person(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    labels = read_labels(tmp_path, {"a": (0, 0, 100, 100)})["a"]
    assert labels.people[labels.counts].tolist() == [7] and 8 not in labels.people
    assert labels.boxes[labels.counts].tolist() == [[10.5, 20, 30.5, 70]]


def test_cvats_own_numbering_of_classes_is_followed(tmp_path):
    (tmp_path / "a.txt").write_text("1,7,11,21,20,50,1,2,1\n1,8,60,1,30,20,1,1,1\n")
    (tmp_path / "labels.txt").write_text("car\nperson\n")
    assert read_labels(tmp_path, {"a": (0, 0, 100, 100)})["a"].people.tolist() == [7]


def test_mot_files_count_pixels_from_one(tmp_path):
    write_mot(tmp_path / "a.txt", np.array([[1, 7, 0, 20, 20, 50]]))
    assert (tmp_path / "a.txt").read_text() == "1,7,1.0,21.0,20.0,50.0,1,-1,-1,-1\n"


def test_wrong_labels_are_explained(tmp_path):
    for text, expected in (
        ("frame,person\n", "no column 'frame'"),
        ("frame,person,left,top,width,height\n1,x,1,1,1,1", "line 2"),
        ("camera,frame,person,left,top,width,height\nb,1,1,1,1,1,1", "camera 'b'"),
    ):
        (tmp_path / "labels.csv").write_text(text)
        with pytest.raises(InputError, match=expected):
            read_labels(tmp_path / "labels.csv", {"a": (0, 0, 9, 9)})


@pytest.mark.parametrize("gap", [False, True], ids=["continuous", "with a gap"])
def test_a_replay_is_judged_and_its_errors_are_drawn(tmp_path, gap):
    walkers = {"west": WEST, "east": EAST}
    for name, each in walkers.items():
        (tmp_path / name).mkdir()
        film(tmp_path / name / "20260301_090000.mp4", each, 9)
        if gap:
            film(tmp_path / name / "20260301_092000.mp4", [], 1)
    replay(tmp_path, {name: name for name in walkers})
    assert summary(tmp_path / "out")["cameras"]["west"]["fps"] == 10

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

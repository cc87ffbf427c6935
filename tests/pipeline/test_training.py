from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from pipeline.training import job
from pipeline.training.augment import invent_people, shift_and_flip, vary_detector
from pipeline.training.batches import Batches
from pipeline.training.losses import batch_hard_triplet, smoothed_cross_entropy
from pipeline.training.objectives import Identification, Imitation
from pipeline.training.orthogonal import orthogonalised
from pipeline.training.recipe import PRESETS
from pipeline.training.trainer import Trainer
from stages.appearance.architecture import Architecture
from stages.appearance.checkpoint import load_checkpoint, new_network, save_checkpoint
from stages.appearance.checkpoint_info import read_checkpoint_info
from stages.appearance.embedders import SHIPPED_WEIGHTS, load_embedder
from stages.appearance.low_rank import merge_low_rank_changes
from stages.errors import InputError
from tests.support.drawn_people import draw_data_set, drawn_person
from tests.support.painted import BLUE, RED, Walker, scene

SMALL = replace(
    PRESETS["default"],
    architecture=Architecture(64, 32, 2, 2, stripes=2, stripe_length=8),
    rank=4,
    people=4,
    epochs=2,
)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = draw_data_set(
        tmp_path_factory.mktemp("people"), 12, 6, lambda p, s: f"p{p}/camera{s % 2}/{s}.png"
    )
    return job.read_source(str(folder))


def test_the_losses_equal_their_plain_formulas():
    torch.manual_seed(0)
    features, people = torch.randn(8, 5), torch.arange(8) // 2
    distance = lambda a, b: (features[a] - features[b]).norm()  # noqa: E731
    plain = [
        max(0, 0.3 + distance(a, a ^ 1) - min(distance(a, b) for b in range(8) if b // 2 != a // 2))
        for a in range(8)
    ]
    everyone = torch.ones(8, 8, dtype=torch.bool)
    assert batch_hard_triplet(features, people, everyone, 0.3) == pytest.approx(
        float(sum(plain)) / 8, abs=1e-4
    )
    expected = torch.nn.functional.cross_entropy(features[:, :4], people, label_smoothing=0.1)
    assert smoothed_cross_entropy(features, people, (torch.arange(5) < 4).expand(8, 5), 0.1) == pytest.approx(
        expected.item()
    )


def test_a_batch_has_p_people_in_k_clips_and_depends_on_its_step_alone(source):
    batches = Batches([source.training], SMALL, {})
    assert batches[3].people.unique(return_counts=True)[1].tolist() == [SMALL.clips_per_person] * SMALL.people
    assert torch.equal(batches[3].clips, batches[3].clips) and not torch.equal(
        batches[3].clips, batches[4].clips
    )


def test_training_lowers_the_loss(source):
    recipe = replace(SMALL, epochs=10, vary_cameras=False, learning_rate=1e-3)
    torch.manual_seed(0)
    network = new_network(recipe.architecture, recipe.rank)
    batches = Batches([source.training], recipe, {})
    objective = Identification(batches, recipe.architecture.vector_length)
    losses = [float(loss) for loss in Trainer(network, objective, batches, "cpu").run()]
    assert np.mean(losses[-5:]) < 0.5 * np.mean(losses[:3])


def test_a_killed_run_resumes_to_the_same_checkpoint(source, tmp_path, monkeypatch):
    scores = job.train([source], SMALL, tmp_path / "whole", "cpu", None, None)
    monkeypatch.setattr(job, "_SAVE_SECONDS", -1)
    save_state = Trainer.save_state

    def save_and_die(trainer, *arguments):
        save_state(trainer, *arguments)
        if trainer.step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "save_state", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        job.train([source], SMALL, tmp_path / "resumed", "cpu", None, None)
    with pytest.raises(InputError, match="other data or options"):
        job.train([source], replace(SMALL, epochs=3), tmp_path / "resumed", "cpu", None, None)
    job.train([source], SMALL, tmp_path / "resumed", "cpu", None, None)
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()

    info = read_checkpoint_info(tmp_path / "whole")
    assert info.threshold == scores.threshold
    assert not {sample.person for sample in source.held_out} & set(info.trained_on["folders"])
    network, frames = load_checkpoint(tmp_path / "whole"), torch.randn(2, 3, 64, 32)
    before = network(frames)
    merge_low_rank_changes(network)
    assert torch.allclose(network(frames), before, atol=1e-4)


def test_a_pupil_learns_from_its_teacher_and_resumes_without_teaching_it_again(source, tmp_path, monkeypatch):
    shape = {"embed_dim": 32, "depth": 2, "num_heads": 2, "patch_size": 4, "img_size": 32}
    preset, names = PRESETS["distilled"], ["vit_base_patch16_clip_224", "vit_base_patch16_siglip_224"]
    for name in names:
        timm.models.save_for_hf(
            timm.create_model(name, **shape), tmp_path / name, model_args=shape, safe_serialization=True
        )
    recipe = replace(
        preset,
        architecture=replace(SMALL.architecture, attention=True),
        people=8,
        epochs=10,
        teachers=tuple(
            replace(preset.teachers[0], backbone=name, people=4, epochs=4, learning_rate=1e-3)
            for name in names
        ),
    )
    losses, learn = [], Imitation.learn

    def learn_and_die_once(*given):
        losses.append(learn(*given))
        if len(losses) == 3:
            monkeypatch.setattr(Identification, "learn", None)
            raise KeyboardInterrupt
        return losses[-1]

    monkeypatch.setattr(Imitation, "learn", learn_and_die_once)
    with pytest.raises(KeyboardInterrupt):
        job.train([source], recipe, tmp_path / "pupil", "cpu", None, tmp_path)
    job.train([source], recipe, tmp_path / "pupil", "cpu", None, tmp_path)
    assert losses[3] == losses[1] and np.mean(losses[-3:]) < 0.7 * losses[0]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["pupil", *names]


def test_a_compact_checkpoint_is_smaller_and_gives_the_same_vectors(tmp_path):
    network, frames = load_checkpoint(SHIPPED_WEIGHTS), torch.randn(2, 1, 3, 128, 64)
    with torch.no_grad():
        for weight in network.parameters():
            weight *= 1 + 0.02 * torch.randn_like(weight)
    for name in ("plain", "compact"):
        save_checkpoint(tmp_path / name, network, read_checkpoint_info(SHIPPED_WEIGHTS), name == "compact")
        assert (load_checkpoint(tmp_path / name).clips(frames) * network.clips(frames)).sum(1).min() > 0.998
    assert (tmp_path / "compact").stat().st_size < 12e6 < (tmp_path / "plain").stat().st_size


def test_a_checkpoint_of_format_1_gives_the_vectors_that_it_gave():
    embedder = load_embedder(Path(__file__).parents[1] / "stored/checkpoint-1.safetensors", precision="f32")
    vector = embedder([drawn_person(0, size=(64, 32))])[0]
    assert vector == pytest.approx([0.7329, 0.2241, -0.6392, 0.0641], abs=0.005)


@pytest.mark.parametrize("shape", [(2, 8, 40), (2, 40, 8)])
def test_a_step_is_near_the_exact_orthogonal_one(shape):
    torch.manual_seed(0)
    matrices = torch.randn(shape) * torch.linspace(0.1, 1, shape[1])[:, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    gains = left.mT @ orthogonalised(matrices, torch.float32) @ right.mT / 40**0.5
    assert (gains - torch.eye(8)).abs().max() < 0.35


@pytest.mark.parametrize("change", [shift_and_flip, vary_detector, invent_people])
def test_all_frames_of_a_clip_are_changed_alike(change):
    torch.manual_seed(0)
    clips = torch.rand(12, 1, 3, 32, 16).repeat(1, 2, 1, 1, 1)
    changed = change(clips)
    assert torch.allclose(changed[:, 0], changed[:, 1]) and (changed - clips).abs().max() > 0.2


def test_the_papers_network_trains_in_full_on_tracklets_with_silhouettes(tmp_path, monkeypatch):
    draw_data_set(tmp_path / "data", 6, 4, lambda p, s: f"p{p}/camera{s % 2}/walk/{s}.png")
    for tracklet in tmp_path.glob("data/*/*/walk"):
        (tracklet / "silhouettes").mkdir()
        for index in range(8):
            mask = (scene([Walker(RED, BLUE)], index / 7) != scene([], 0)).any(axis=2)
            Image.fromarray(mask).save(tracklet / f"silhouettes/{index}.png")
    recipe = replace(
        PRESETS["paper"], architecture=Architecture(64, 32), epochs=1, people=4, clips_per_person=2
    )
    seen, learn = [], Identification.learn
    monkeypatch.setattr(Identification, "learn", lambda *given: seen.append(given[-1]) or learn(*given))
    job.train([job.read_source(str(tmp_path / "data"))], recipe, tmp_path / "paper", "cpu", None, None)
    assert seen[0].clips.shape[1] == 2 and seen[0].gait.norm(dim=1).tolist() == pytest.approx(
        [1] * 6, abs=1e-4
    )
    assert load_checkpoint(tmp_path / "paper").clips(seen[0].clips.movedim(-1, 2) / 255).shape == (6, 2048)


def test_wrong_data_is_explained(tmp_path):
    with pytest.raises(InputError, match="PERSON/CAMERA"):
        job.read_source(str(tmp_path))
    with pytest.raises(InputError, match="bounding_box_train"):
        job.read_source(f"market1501={tmp_path}")
    with pytest.raises(InputError, match="has 2 people"):
        job.read_source(str(draw_data_set(tmp_path, 2, 2, lambda p, s: f"{p}/{s}/a.png")))

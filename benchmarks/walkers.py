"""Invented walkers, each made of about sixty ellipsoids.

Lengths are in body heights and angles in radians. x points forwards, y to the left and z up. The usual
proportions and joint angles are those of Winter, "Biomechanics and Motor Control of Human Movement".
"""

import math
from types import SimpleNamespace

import torch

# Each trait's mean and deviation among people.
BUILD = {
    "weight": (0, 1),
    "leg": (0.49, 0.016),
    "arm": (0.42, 0.018),
    "head": (0.064, 0.0045),
    "head_depth": (0.92, 0.06),
    "head_width": (0.76, 0.05),
    "neck": (0.016, 0.008),
    "neck_girth": (0.034, 0.004),
    "shoulders": (0.108, 0.010),
    "slope": (0.035, 0.010),
    "chest": (0.068, 0.007),
    "waist": (0.084, 0.008),
    "belly": (0.063, 0.008),
    "hips": (0.098, 0.008),
    "seat": (0.068, 0.007),
    "thigh": (0.049, 0.004),
    "calf": (0.034, 0.003),
    "arm_girth": (0.028, 0.003),
    "foot": (0.074, 0.006),
}
MANNER = {
    "lean": (0.04, 0.04),
    "stoop": (0.008, 0.010),
    "hollow_back": (0.008, 0.008),
    "head_forward": (0.02, 0.013),
    "stride": (0.36, 0.045),
    "hip_bias": (0.14, 0.04),
    "knee_stance": (0.24, 0.09),
    "knee_swing": (1.0, 0.11),
    "knee_bent": (0.07, 0.045),
    "knee_timing": (0.72, 0.016),
    "toe_lift": (0.3, 0.1),
    "heel_lift": (0.75, 0.16),
    "toe_out": (0.14, 0.13),
    "step_width": (0.032, 0.012),
    "bow": (0, 0.007),
    "sway": (0.015, 0.012),
    "twist": (0.08, 0.04),
    "tilt": (0, 0.02),
    "swing": (0.24, 0.12),
    "swing_odd": (0, 0.07),
    "swing_bias": (-0.04, 0.07),
    "elbow": (0.3, 0.13),
    "elbow_swing": (0.2, 0.12),
    "arms_out": (0.07, 0.035),
    "arms_across": (0.05, 0.12),
    "pockets": (-1, 1),
}
# What may be otherwise on another day. Those of mean and deviation (m, 1) are there if they are above 0.
OUTFIT = {
    "coat": (0.013, 0.010),
    "hem": (0.0, 0.1),
    "flare": (0.004, 0.012),
    "trousers": (0.009, 0.006),
    "hair": (0.005, 0.006),
    "long_hair": (-0.6, 1),
    "hood": (-0.8, 1),
    "rucksack": (-1.2, 1),
    "bag": (-1.1, 1),
    "bag_place": (0, 1),
}
# Of the deviation among people: how one person differs from walk to walk.
_UNSTEADY = {"build": 0.15, "manner": 0.4, "outfit": 0.12}
_CHANGED_OUTFITS = 0.1
_PIECES = 4


def invent(people, walks, device):
    """The traits of some walks of each of some people, as tensors of one row for each walk."""
    traits = {}
    for kind, table in (("build", BUILD), ("manner", MANNER), ("outfit", OUTFIT)):
        own = torch.randn(people, 1, len(table), device=device).expand(-1, walks, -1)
        anew = torch.randn_like(own)
        changed = torch.rand(people, walks, 1, device=device) < _CHANGED_OUTFITS * (kind == "outfit")
        scores = torch.where(changed, anew, own + _UNSTEADY[kind] * anew).clamp(-2.6, 2.6).flatten(0, 1)
        for (name, (mean, deviation)), score in zip(table.items(), scores.T, strict=True):
            traits[name] = mean + deviation * score[:, None]
    # Anyone strolls at times.
    pace = 1.05 - 0.45 * torch.rand_like(traits["stride"]) ** 3
    return SimpleNamespace(
        **traits | {name: pace * traits[name] for name in ("stride", "swing", "heel_lift")}
    )


def pose(who, phases):
    """For N × T phases in cycles: N × T × K × 3 centres, and N × T × K × 3 × 3 semi-axes as rows."""
    body = _Body(phases)
    girth, coat = (0.085 * who.weight).exp(), who.coat.clamp_min(0)
    for side, own in ((1, phases), (-1, phases + 0.5)):
        _leg(body, who, side, own, girth)
    trunk = 1 - who.leg - 0.04 - 2 * who.head - who.neck
    spine = _trunk(body, who, phases, trunk, girth, coat)
    _head(body, who, spine(trunk))
    for side, own in ((1, phases), (-1, phases + 0.5)):
        _arm(body, who, side, own, spine(trunk - who.slope - 0.018), girth, coat)
    _luggage(body, who, spine, trunk)
    return torch.stack(body.centres, 2), torch.stack(body.axes, 2)


class _Body:
    """Gathers ellipsoids. The hips are at the origin."""

    def __init__(self, phases):
        self._zero, self.centres, self.axes = torch.zeros_like(phases), [], []

    def point(self, x=0, y=0, z=0):
        return torch.stack([self._zero + each for each in (x, y, z)], -1)

    def blob(self, centre, *radii, there=True):
        self.centres.append(centre)
        self.axes.append(torch.diag_embed((self.point(*radii) * self.point(*[there] * 3)).clamp_min(1e-3)))

    def limb(self, start, end, first, last, pieces=_PIECES):
        """A cone from one radius to another, with round ends."""
        length = (end - start).norm(dim=-1, keepdim=True)
        along = (end - start) / length
        outer = along[..., None] * along[..., None, :]
        for piece in range(pieces):
            share = (piece + 0.5) / pieces
            radius = (self._zero + first + share * (last - first))[..., None, None]
            reach = 0.62 * length[..., None] / pieces + 0.8 * radius
            self.centres.append(start.lerp(end, share))
            self.axes.append(radius * torch.eye(3, device=start.device) + (reach - radius) * outer)

    def downwards(self, forwards, outwards=0):
        return self.point(forwards.sin(), outwards, -forwards.cos())


def _bump(phases, at, width):
    return (((math.tau * (phases - at)).cos() - 1) / (math.tau * width) ** 2).exp()


def _leg(body, who, side, phases, girth):
    """The heel strikes at phase 0."""
    hip = who.hip_bias + who.stride * (math.tau * (phases + 0.03)).cos() + 0.1 * _bump(phases, 0.8, 0.08)
    knee = who.knee_bent + who.knee_stance * _bump(phases, 0.15, 0.075)
    knee = knee + who.knee_swing * _bump(phases, who.knee_timing, 0.105)
    half, loose, inwards = (who.leg - 0.012) / 2, who.trousers.clamp_min(0), (who.step_width - 0.05) / 2
    top = body.point(0, side * 0.05)
    middle = top + half[..., None] * body.downwards(hip) + body.point(0, side * (inwards + who.bow))
    ankle = middle + half[..., None] * body.downwards(hip - knee) + body.point(0, side * (inwards - who.bow))
    calf = who.calf * girth + loose
    body.limb(top, middle, who.thigh * girth + 0.5 * loose, calf)
    body.limb(middle, ankle, calf + 0.002, 0.02 + 1.6 * loose)
    pitch = who.toe_lift * _bump(phases, 0.98, 0.06) - 1.4 * who.heel_lift * _bump(phases, 0.66, 0.095)
    ahead = who.foot[..., None] * body.point(pitch.cos(), side * who.toe_out * pitch.cos(), pitch.sin())
    sole = ankle + 0.03 * body.downwards(pitch)
    body.limb(sole - 0.1 * ahead, sole + 1.1 * ahead, 0.027, 0.018, 2)


def _trunk(body, who, phases, trunk, girth, coat):
    """Gives the spine's point at a height above the hips."""
    roll = who.tilt + who.sway * (math.tau * phases).sin()

    def spine(height):
        share = (height / trunk).clamp_min(0)
        bend = who.stoop * share**3 + who.hollow_back * (math.tau * share.clamp_max(1) * 0.75).sin()
        return body.point(who.lean * height + bend, roll * height, height)

    rings = (
        (0.0, who.seat, who.hips),
        (0.17, who.seat * 0.6 + who.belly * 0.4, who.hips * 0.6 + who.waist * 0.4),
        (0.34, who.belly * girth**0.5, who.waist),
        (0.52, (who.belly + who.chest) / 2, who.waist * 0.6 + who.shoulders * 0.35),
        (0.7, who.chest, who.shoulders * 0.86),
    )
    for share, depth, width in rings:
        body.blob(spine(share * trunk), depth * girth + coat, width * girth**0.7 + coat, 0.075)
    body.blob(
        spine(trunk - who.slope - 0.022), who.chest * 0.85 + coat, who.shoulders + coat, who.slope + 0.02
    )
    for share in (0.4, 0.8, 1):
        drop, wide = share * who.hem.clamp_min(0), coat + share * who.flare.clamp_min(0)
        depth = who.seat * girth + wide + 0.2 * drop * (math.tau * phases).cos().abs()
        body.blob(body.point(0.1 * drop, 0, -drop), depth, who.hips * girth**0.7 + wide, 0.06 - 0.03 * share)
    return spine


def _head(body, who, nape):
    centre, hair = nape + body.point(who.head_forward, 0, who.neck + who.head - 0.006), who.hair.clamp_min(0)
    depth, width = who.head * who.head_depth, who.head * who.head_width
    body.limb(nape - body.point(z=0.02), centre, who.neck_girth, who.neck_girth, 1)
    body.blob(centre + body.point(0.008), 0.85 * depth, 0.92 * width, who.head)
    body.blob(centre + body.point(-0.004, 0, 0.014), depth + hair, width + hair, 0.8 * who.head + hair)
    length = 0.04 + 0.04 * who.long_hair.clamp(0, 1.5)
    body.blob(
        centre + body.point(-0.03, 0, 0.02 - length), 0.042, width + hair, length, there=who.long_hair > 0
    )
    body.blob(nape + body.point(-0.035), 0.045 + 0.012 * who.hood, 0.065, 0.04, there=who.hood > 0)


def _arm(body, who, side, phases, between, girth, coat):
    free = (who.pockets < 0).float()
    back = (math.tau * phases).cos()
    swing = (who.swing + side * who.swing_odd).clamp_min(0.02) * (0.15 + 0.85 * free)
    upper = who.swing_bias - swing * back - 0.25 * (1 - free)
    bent = who.elbow.clamp_min(0.05) + free * who.elbow_swing * (1 - back) / 2 + 0.75 * (1 - free)
    radius, out = who.arm_girth * girth + 0.8 * coat, who.arms_out + 3 * coat + 0.12 * (1 - free)
    shoulder = between + body.point(-who.twist * who.shoulders * back, side * (who.shoulders - 0.012))
    elbow = shoulder + 0.43 * who.arm[..., None] * body.downwards(upper, side * out)
    across = 0.6 * out - who.arms_across * (1 - back) - 0.5 * (1 - free)
    hand = elbow + ((0.38 + 0.12 * free) * who.arm)[..., None] * body.downwards(upper + bent, side * across)
    body.limb(shoulder, elbow, radius + 0.003, radius - 0.003, 3)
    body.limb(elbow, hand, radius - 0.002, 0.016 + 0.4 * coat)


def _luggage(body, who, spine, trunk):
    depth = 0.04 + 0.015 * who.rucksack
    body.blob(
        spine(0.5 * trunk) - body.point(who.chest + 0.5 * depth), depth, 0.085, 0.125, there=who.rucksack > 0
    )
    place = body.point(-0.02, who.bag_place.sign() * (who.hips + 0.035), 0.1 - 0.16 * who.bag_place.abs())
    body.blob(place, 0.07 + 0.02 * who.bag, 0.035, 0.075, there=who.bag > 0)

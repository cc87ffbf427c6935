"""Further rows of an evaluation: each part of a model alone, wLOMO's weight, and the training size."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.evaluation.models import handcrafted_part
from pipeline.evaluation.protocols import Protocol, people_of
from pipeline.evaluation.report import Row
from pipeline.evaluation.scoring import Method, Scorer

MEAN_WEIGHTS = (0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)
_SIZE_STEPS = 6


def sweep_parts(scorer: Scorer, method: Method, protocol: Protocol) -> Iterator[Row]:
    for part in method.parts:
        yield scorer.score(replace(method, parts=[part]), protocol.trials(), group="Each part alone")[0]


def sweep_mean_weight(scorer: Scorer, method: Method, protocol: Protocol, use_retinex: bool) -> Iterator[Row]:
    for a in MEAN_WEIGHTS:
        wlomo = handcrafted_part("wlomo", a, use_retinex)
        varied = replace(method, parts=[wlomo if part.name == "wlomo" else part for part in method.parts])
        yield scorer.score(varied, protocol.trials(), f"a = {a}", "wLOMO's weight", a=a)[0]
        scorer.forget(wlomo)


def sweep_size(scorer: Scorer, method: Method, protocol: Protocol, shrink_gallery: bool) -> Iterator[Row]:
    """XQDA and k-XQDA on one sixth to five sixths of the people.

    The paper tests on all the others (`shrink_gallery`), but a smaller gallery raises the scores by itself.
    Otherwise every size is tested on the same last sixth.
    """
    people = len(people_of(protocol.samples))
    sizes = sorted({people * step // _SIZE_STEPS for step in range(1, _SIZE_STEPS)} - {0, 1})
    for size in sizes:
        tested = None if shrink_gallery else people - sizes[-1]
        trials = replace(protocol, train_people=size, test_people=tested).trials()
        details = {"train_people": size, "test_people": len(people_of(trials[0].queries))}
        name = "{train_people} train, {test_people} test".format(**details)
        for metric in ("xqda", "kxqda"):
            yield scorer.score(replace(method, metric=metric), trials, name, "Training size", **details)[0]

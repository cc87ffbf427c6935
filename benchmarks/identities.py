"""Identities and hand-offs on every labelled site, each on its own row.

python -m benchmarks.identities --data DIR --models DIR [--market DIR] [--check | --record | --without TERM]

Tracklets are cached, so after the first run a change to association is scored in seconds.
"""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import openvino as ov
from threadpoolctl import threadpool_limits

from benchmarks import footage, stream
from benchmarks.matched import MatchedSite
from benchmarks.sites import SITES, TUNED
from benchmarks.tracklets import TrackedSite
from stages.matching import model

RECORD = Path(__file__).with_suffix(".json")
# CPUs with and without bf16 round the networks differently, so each kind has a record of its own.
CPU = "bf16" if "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "avx2"
MARKET = "market"
# How far a score may go in the worse direction. One alert is about three points.
ALLOWED = {
    "IDF1": -3,
    "live IDF1": -4,
    "precision": -8,
    "recall": -11,
    "identities": 4,
    "shared floors": 0.5,
    "with one identity": -1,
    "shared identities": 0.5,
    "mannequin alerts": 0.5,
    "stream precision": -0.5,
    "stream recall": -1,
    "recall beyond 500": -1,
}


def score(options, name):
    threadpool_limits(1)
    model.WEIGHTS.update(dict.fromkeys(options.without, 0.0))
    if name == MARKET:
        return stream.headline(options.market, options.work)
    matched = MatchedSite(TrackedSite.of(name, options))
    return matched.sparse_scores() if SITES[name].sparse else matched.scores()


def drops(scores, records):
    """Those that are worse than on any CPU. One person more or less in an identity is seven points."""
    return [
        f"{name} {scores[name]}, down from {' and '.join(str(each[name]) for each in records.values())}"
        for name, allowed in ALLOWED.items()
        if name in scores and all((scores[name] - each[name]) / allowed > 1 for each in records.values())
    ]


def main():
    parser = footage.parser(__doc__)
    parser.add_argument("--market", type=Path, help="Market-1501's folder, for its row")
    parser.add_argument("--sites", nargs="+", default=list(SITES), choices=SITES, metavar="SITE")
    parser.add_argument("--without", nargs="+", default=[], choices=model.WEIGHTS, help="terms to leave out")
    parser.add_argument("--check", action="store_true", help=f"fail if a site is worse than in {RECORD.name}")
    parser.add_argument("--record", action="store_true", help=f"write the scores to {RECORD.name}")
    options = parser.parse_args()
    names, record, worse = options.sites + [MARKET] * bool(options.market), json.loads(RECORD.read_text()), []
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for name, scores in zip(names, pool.map(partial(score, options), names), strict=True):
            use = SITES[name].use if name in SITES else TUNED
            print(
                f"{name} ({use}): {', '.join(f'{key} {value}' for key, value in scores.items())}", flush=True
            )
            worse += [f"{name}: {each}" for each in drops(scores, record[name])] if options.check else []
            record.setdefault(name, {})[CPU] = scores
    if options.record:
        rows = (f"  {json.dumps(name)}: {json.dumps(scores)}" for name, scores in record.items())
        RECORD.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    if worse:
        raise SystemExit("\n".join(["Worse than recorded:", *worse]))


if __name__ == "__main__":
    main()

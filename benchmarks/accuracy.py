"""Whole runs with other models and settings, beside the do-it-yourself peer.

python -m benchmarks.accuracy --data DIR --models DIR [--variants default osnet ...] [--sites pets ...]
"""

from benchmarks import diy, footage
from benchmarks.sites import SITES
from pipeline.evaluation.site import JudgedReplay

VARIANTS = {
    "default": {},
    "no-gait": {"gait": {"enabled": False}},
    "osnet": {"appearance": {"model": diy.OSNET}},
    "wlomo-gog": {"appearance": {"model": "wlomo-gog"}},
    "box-only": {"detector": {"model": "facebook/detr-resnet-50"}},
}


def line(scores):
    return (
        "IDF1 {idf1}, HOTA {hota}, precision {precision} ({right_handoffs}/{handoffs}), recall {recall} "
        "({found_arrivals}/{arrivals}), median delay {median_delay_seconds} s, {repeated_alerts} repeated"
    ).format(**scores)


def main():
    parser, dense = footage.parser(__doc__), [name for name, site in SITES.items() if not site.sparse]
    parser.add_argument("--variants", nargs="+", default=[*VARIANTS, "peer"], choices=[*VARIANTS, "peer"])
    parser.add_argument("--sites", nargs="+", default=["pets"], choices=dense)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for variant in options.variants:
        for site in options.sites:
            out = options.work / f"{site}-{variant}"
            cameras, labels = SITES[site].make(options.data, options.work)
            if variant != "peer":
                footage.run_pipeline(out, cameras, options.models, **VARIANTS[variant])
                print(f"{site}, {variant}: {line(JudgedReplay.read(out, labels).scores())}", flush=True)
            elif site in footage.PETS_SITES:
                threshold, scores = diy.best_scores(out, cameras, options.models, labels)
                print(f"{site}, the peer at {threshold}: {line(scores)}", flush=True)


if __name__ == "__main__":
    main()

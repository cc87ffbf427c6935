"""What 100 rules over 32 cameras add to a replay's CPU time.

python -m benchmarks.rules_cost --data DIR --models DIR

Runs with and without them take turns. Start-up is measured on one frame a camera, and taken off.
"""

import resource
import tempfile
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from benchmarks import footage
from benchmarks.rules import ZONES, zoned
from stages.reading.recording import Recording
from tests.support.painted import write_video

CAMERAS, RULES, FRAMES, ROUNDS = 32, 100, 150, 3


def site_rules(names):
    each_camera = (
        rule
        for name, following in zip(names, [*names[1:], names[0]], strict=True)
        for rule in (
            {"enters": f"{name}/zone"},
            {"dwells": name, "for": "8s"},
            {"route": [name, f"{following}/zone"]}
            if names.index(name) % 2
            else {"occupancy": name, "above": 3},
        )
    )
    whole_site = [{"dwells": "site", "for": "10m"}, {"occupancy": "site", "above": 50}]
    rules = islice([*whole_site, *each_camera, *islice(cycle([{"enters": "site"}]), RULES)], RULES)
    return {f"rule{index}": rule for index, rule in enumerate(rules)}


def cpu_seconds(folder, cameras, models, **settings):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    summary = footage.run_pipeline(Path(tempfile.mkdtemp(dir=folder), "out"), cameras, models, **settings)
    return used() - before, summary.get("rule_alerts")


def main():
    options = footage.parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def clip(first, count):
            frames = islice(Recording(options.data / "pets/vtest.avi").frames(), first, first + count)
            return str(write_video(Path(folder, f"{first}-{count}.mp4"), (frame.image for frame in frames)))

        clips, crops = [clip(FRAMES * part, FRAMES) for part in range(4)], ([0, 0, 0.46, 1], [0.54, 0, 1, 1])
        cameras = {f"c{n}": {"source": clips[n // 2 % 4], "crop": crops[n % 2]} for n in range(CAMERAS)}
        start_up = cpu_seconds(folder, dict.fromkeys(cameras, clip(0, 1)), options.models)[0]
        ratios = []
        for _ in range(ROUNDS):
            plain = cpu_seconds(folder, cameras, options.models)[0] - start_up
            ruled, alerts = cpu_seconds(
                folder, zoned(cameras, ZONES["pets"][0]), options.models, rules=site_rules(list(cameras))
            )
            ratios.append((ruled - start_up) / plain)
            print(
                f"{plain:.1f} s without rules, {ruled - start_up:.1f} s with them and {alerts} alerts",
                flush=True,
            )
    print(f"They add {median(ratios) - 1:.1%}.")


if __name__ == "__main__":
    main()

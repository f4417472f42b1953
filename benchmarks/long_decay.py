"""Checks that decay neither drifts nor grows over 10^8 updates. Run by `make check-decay`."""

import argparse
import math
import sys

import numpy as np

from shiftcps import OnlinePredictiveSystem

DECAY = 0.999
#: Fewer than the system holds, so that `extend` takes them one at a time as `update` does.
BATCH = 10_000
#: Batches that the exact answer needs: earlier points weigh under 1e-43.
RECENT = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=10**8)
    batches = parser.parse_args().updates // BATCH
    rng, system = np.random.default_rng(0), OnlinePredictiveSystem(decay=DECAY)
    recent = np.zeros((2, RECENT * BATCH))
    ages = DECAY ** np.arange(RECENT * BATCH)[::-1]
    most, worst = 0, 0.0
    for batch in range(1, batches + 1):
        new = np.array([rng.normal(size=BATCH), rng.lognormal(0, 2, BATCH)])
        system.extend(new[0], likelihood_ratios=new[1])
        recent, most = np.hstack([recent[:, BATCH:], new]), max(most, len(system))
        if batch % max(1, batches // 10) == 0:
            weights = recent[1] * ages
            total = math.fsum(weights) + 1
            error = max(
                abs(system.cdf_one(y, 0.0, 1.0) - (math.fsum(weights[recent[0] < y]) + 0.5) / total)
                for y in np.linspace(-3, 3, 13)
            )
            worst = max(worst, error)
            print(f"{batch * BATCH:>11,} updates: CDF error {error:.1e}, at most {most:,} points")
    sys.exit(worst > 1e-14 or most > RECENT * BATCH)


if __name__ == "__main__":
    main()

"""Judges candidates on a Ray cluster, with an actor for each device.

python judge_on_ray.py PROBLEM CANDIDATE...

Each node needs kernmark, and the problem at the same path. RAY_ADDRESS names a cluster; without it,
Ray starts one on this machine.
"""

import sys
from pathlib import Path

import ray
from ray.util import ActorPool

import kernmark


class Judge:
    """Ray shows each actor one card, so its judge takes that one."""

    def __init__(self) -> None:
        self.judge = kernmark.Judge()

    def row(self, problem: str, source: str) -> kernmark.Row:
        return self.judge(problem, source=source)


def main(problem: str, *candidates: str) -> None:
    ray.init(include_dashboard=False)
    cards = int(ray.cluster_resources().get("GPU", 0))
    # With no card, each node's processor is one device.
    placed = ray.remote(num_gpus=1) if cards else ray.remote(scheduling_strategy="SPREAD")
    pool = ActorPool([placed(Judge).remote() for _ in range(cards or len(ray.nodes()))])

    sources = [Path(path).read_text() for path in candidates]
    whole_path = str(Path(problem).resolve())
    rows = pool.map(lambda actor, source: actor.row.remote(whole_path, source), sources)
    for path, row in zip(candidates, rows, strict=True):
        print(f"{Path(path).name}: {row.status}. {row.feedback}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Seed each generator that a program creates with `numpy.random.default_rng()`, so that its results repeat."""

from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

import numpy


@dataclass
class _SeedingState:
    seed: int = 0
    generator_count: int = 0  # unseeded generators created since `reset_state`


run_state = _SeedingState()


@cache
def patch_default_rng() -> None:
    default_rng = numpy.random.default_rng

    @wraps(default_rng)
    def make_generator(seed: Any = None) -> numpy.random.Generator:
        if seed is None:  # derive a distinct stream without advancing the global generator
            run_state.generator_count += 1
            seed = [run_state.seed, run_state.generator_count]
        return default_rng(seed)

    numpy.random.default_rng = make_generator


def reset_state(seed: int) -> None:
    run_state.seed, run_state.generator_count = seed, 0

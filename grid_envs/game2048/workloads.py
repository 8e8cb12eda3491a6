"""What `grid-envs bench` times for 2048."""

from grid_envs.core.family_components.workloads import (
    Comparison,
    Workload,
    Workloads,
    trivial_reward,
)

_ONE_ENV = Workload("Grid2048-v0", 1)
_PLANES = Workload("Grid2048-v0")
_EXPONENTS = _PLANES.given(observation="exponents")
_SB3 = Workload("Grid2048-v0", api="sb3")
_FOUR_TERMS = {"empty": 1, "monotonic": 1, "corner": 1, "smooth": 1}
_SHAPED = _EXPONENTS.given(shaping=_FOUR_TERMS)
_WEIGHTED = _EXPONENTS.given(reward={"score": 0.01, "new_max_tile": 5, "loss": -10})

WORKLOADS = Workloads(
    option_values={
        "size": (3, 4, 5, (4, 6), 8),
        "start_tiles": (8,),
        "four_probability": (0.5,),
        "merge": ("classic", "cascade", "far_first"),
        "blockers": (2,),
        "blocker_mode": ("sliding", "fixed"),
        "target": (64,),
        "starts": ([{"board": [[2, 0, 0, 4]] * 4}],),
    },
    option_costs={
        "one env, four shaping terms": Comparison(_ONE_ENV.given(shaping=_FOUR_TERMS), _ONE_ENV),
        "exponents, four shaping terms": Comparison(_SHAPED, _EXPONENTS),
        "exponents, weighted reward": Comparison(_WEIGHTED, _EXPONENTS),
        "exponents, reward function": Comparison(
            _EXPONENTS.given(reward=trivial_reward), _EXPONENTS
        ),
        "exponents, SameStep": Comparison(_EXPONENTS.given(autoreset_mode="SameStep"), _EXPONENTS),
        "exponents, size 3 against 4": Comparison(_EXPONENTS.given(size=3), _EXPONENTS),
        "exponents, size 5 against 4": Comparison(_EXPONENTS.given(size=5), _EXPONENTS),
        "features against planes": Comparison(_PLANES.given(observation="features"), _PLANES),
        "8 envs against one": Comparison(Workload("Grid2048-v0", 8), _ONE_ENV),
    },
    version_gains={
        "one 2048 env": Comparison(_ONE_ENV, _ONE_ENV),
        "planes": Comparison(_PLANES, _PLANES),
        "exponents": Comparison(_EXPONENTS, _EXPONENTS),
        "exponents, copy=False only here": Comparison(_EXPONENTS.given(copy=False), _EXPONENTS),
        "SB3 step and masks": Comparison(_SB3, _SB3),
        "exponents, four shaping terms": Comparison(_SHAPED, _SHAPED),
    },
)

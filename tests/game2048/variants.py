"""Rule options for Hypothesis to sample. The 4×4 path and the general one each get their share."""

from hypothesis import strategies as st

from grid_envs.game2048.game import BLOCKER_MODES
from grid_envs.game2048.kernels.rules import MERGES
from tests.driving import fewer_examples

# For tests in which most examples need a step kernel of their own, which has to be linked.
some_variants = fewer_examples(3)

variants = st.fixed_dictionaries(
    {
        "size": st.just(4)
        | st.tuples(st.integers(2, 4), st.integers(2, 4))
        | st.tuples(st.integers(2, 8), st.integers(2, 8)),
        "start_tiles": st.just(1),
        "merge": st.sampled_from(MERGES),
        "blockers": st.integers(0, 2),
        "blocker_mode": st.sampled_from(BLOCKER_MODES),
        "spawn_on_noop": st.booleans(),
        "end_when_full": st.booleans(),
        "target": st.sampled_from([None, 16, 64]),
    }
)

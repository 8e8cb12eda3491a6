from grid_envs.planning.tree_search.selection import halving_quotas


def test_the_rounds_of_sequential_halving():
    assert halving_quotas(4, 16).tolist() == [1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]
    assert halving_quotas(8, 5).tolist() == [1] * 5

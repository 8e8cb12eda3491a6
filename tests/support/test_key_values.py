import pytest

from grid_envs.support.key_values import parse_key_values, split_at_commas

WEIGHTS = {"score": 0.01, "loss": -10}


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("a=3", 3),
        ("a=3x5", [3, 5]),
        ("a=(3, 5)", [3, 5]),
        ("a=3,5", [3, 5]),
        ("a = True", True),
        ("a=none", None),
        ("a=greedy,random", ["greedy", "random"]),
        ("a=far_first", "far_first"),
        ('a={"score": 0.01, "loss": -10}', WEIGHTS),
        ("a={score:0.01,loss:-10}", WEIGHTS),
        ("a={ score: 1e-2, loss=-10 }", WEIGHTS),
    ],
)
def test_values_as_people_type_them(typed, value):
    assert parse_key_values([typed]) == {"a": value}


def test_a_dict_that_the_shell_expanded_is_explained():
    with pytest.raises(ValueError, match=r"reward is given twice.*in quotes"):
        parse_key_values(["reward=score:0.01", "reward=loss:-10"])


def test_commas_inside_brackets_split_nothing():
    assert split_at_commas("a=1,b={x:1,y:2},c=[3,5],d") == ["a=1", "b={x:1,y:2}", "c=[3,5]", "d"]


def test_a_key_may_be_typed_with_hyphens():
    assert parse_key_values(["blocker-mode=fixed"]) == {"blocker_mode": "fixed"}

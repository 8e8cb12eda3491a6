"""The check of a model's training against a game, and the note that holds the training."""

import copy
import dataclasses
import pickle

import pytest

from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.permissions import current, options_passed, permitting
from grid_envs.core.provenance.training_setup import Discount, Provenance


def trained_on(env_id, **options):
    return Provenance.of(env_id, [make_options(env_id, **options)])


def test_a_forgotten_option_is_refused_and_a_chosen_value_is_not():
    provenance = trained_on("TicTacToe-v0", size=5, k=4)
    at_default = make_options("TicTacToe-v0", size=5)
    with pytest.raises(ValueError, match=r"learnt with k=4.*default k=3"):
        provenance.check(at_default)
    provenance.check(make_options("TicTacToe-v0", size=5, k=5))
    provenance.check(at_default, irrelevant_rules=["k"])
    for allowed in ({"may_differ": ["k"]}, {"may_differ": "rules"}, {"passed_options": {"k": 3}}):
        with permitting(**allowed):
            provenance.check(at_default)


def test_another_id_counts_as_a_choice_only_if_the_models_own_id_is_known():
    provenance = trained_on("Gomoku-v0")
    provenance.check(make_options("Renju-v0"))
    with pytest.raises(ValueError, match="rule='freestyle'"):
        dataclasses.replace(provenance, env_id=None).check(make_options("Renju-v0"))


def test_a_goal_that_was_off_in_training_is_no_difference():
    with_goal = make_options("Grid2048Cascade-v0")
    assert trained_on("Grid2048Cascade-v0", target=None).differing_rules(with_goal) == []
    assert trained_on("Grid2048Cascade-v0", target=64).differing_rules(with_goal) == ["target"]


def test_another_family_or_a_missing_wrapper_passes_only_by_may_differ():
    game = make_options("ConnectFour-v0")
    wrapped = dataclasses.replace(trained_on("ConnectFour-v0"), wrappers=["Mirrored"])
    for provenance, name in ((Provenance("Other", None, [{}]), "game"), (wrapped, "Mirrored")):
        with (
            permitting(may_differ=["rules"]),
            pytest.raises(ValueError, match=f"may_differ=.'{name}'"),
        ):
            provenance.check(game)
        with permitting(may_differ=[name]):
            provenance.check(game)


def test_a_check_remembers_nothing():
    with permitting(may_differ=["k"]):
        provenance = trained_on("TicTacToe-v0", size=5, k=4)
        before = copy.deepcopy(vars(provenance))
        provenance.check(make_options("TicTacToe-v0", size=5))
    assert vars(provenance) == before
    assert not any(current())
    with pytest.raises(ValueError, match="k=4"):
        provenance.check(make_options("TicTacToe-v0", size=5))


def test_an_ids_own_options_do_not_count_as_passed():
    assert options_passed({"size": 15, "k": 6, "merge": "classic"}) == ["k", "merge"]


def test_a_discount_says_what_it_counts_for():
    assert Discount(0.81, per="round").per_move(players=2) == pytest.approx(0.9)
    assert Discount(0.81, per="move").per_move(players=2) == 0.81
    provenance = dataclasses.replace(trained_on("Gomoku-v0"), discount=Discount(0.9, per="move"))
    for copied in (Provenance.parse(provenance.text()), pickle.loads(pickle.dumps(provenance))):
        assert copied.discount == provenance.discount
        assert copied.text() == provenance.text()


@pytest.mark.parametrize(("number", "per"), [(-0.9, "move"), (0.9, "round")])
def test_the_signed_discount_of_earlier_releases_is_read(number, per):
    note = f'{{"family": "2048", "env_id": null, "variants": [{{}}], "discount": {number}}}'
    assert Provenance.parse(note).discount == Discount(0.9, per)


@pytest.mark.parametrize(
    "note",
    ["", "[]", "{}", '{"family": null, "env_id": null, "variants": [], "discount": {"per": 1}}'],
)
def test_a_damaged_note_is_called_so(note):
    with pytest.raises(ValueError, match="damaged"):
        Provenance.parse(note)

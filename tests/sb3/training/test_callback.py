import json
import multiprocessing
import os
import pickle
import signal
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnvWrapper, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.runs import curve
from grid_envs.sb3 import RunCallback, SelfPlay, make_vec_env
from tests.driving import unix_only
from tests.games import hiding  # noqa: F401

ON_POLICY = {"n_steps": 8, "batch_size": 32}
OFF_POLICY = {"learning_starts": 16, "buffer_size": 512}
SETTINGS = {
    MaskablePPO: ON_POLICY | {"n_epochs": 1},
    PPO: ON_POLICY | {"n_epochs": 1},
    RecurrentPPO: ON_POLICY | {"n_epochs": 1},
    TRPO: ON_POLICY,
    A2C: {"n_steps": 8},
    DQN: OFF_POLICY,
    QRDQN: OFF_POLICY,
}


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr(curve, "save_picture", mock.Mock())


@pytest.fixture
def logged(monkeypatch):
    """The values that runs log, by name."""
    values = defaultdict(list)
    monkeypatch.setattr(runs.Run, "log", lambda _, name, value: values[name].append(value))
    return values


def games(**options):
    return make_vec_env("TicTacToe-v0", 4, **options)


def new_model(algorithm=MaskablePPO, env=None, width=8, **settings):
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    network = {"net_arch": [width]} | ({"lstm_hidden_size": 4} if algorithm is RecurrentPPO else {})
    settings = SETTINGS[algorithm] | {"seed": 3} | settings
    return algorithm(policy, env or games(), policy_kwargs=network, **settings)


def weights(model):
    return torch.cat([each.detach().flatten() for each in model.policy.parameters()])


class At(BaseCallback):
    def __init__(self, steps, act):
        super().__init__()
        self.steps = steps
        self.act = act

    def _on_training_start(self):
        self._on_step()

    def _on_step(self):
        if self.num_timesteps == self.steps:
            self.act()
        return True


def interrupt(model, steps, total, **settings):
    stop = At(steps, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        model.learn(total, [stop, RunCallback("run", **settings)])


@pytest.mark.parametrize("algorithm", SETTINGS)
def test_any_algorithm_learns_as_it_would_without_the_callback(algorithm):
    rate = LinearSchedule(0.01, 0.001, 1)
    plain = new_model(algorithm, learning_rate=rate).learn(96)
    followed = new_model(algorithm, learning_rate=rate).learn(96, RunCallback("run"))
    torch.testing.assert_close(weights(followed), weights(plain))
    assert torch.equal(weights(algorithm.load("run/model.zip")), weights(followed))
    info = runs.read_run("run")
    assert (info.env_id, info.seed, info.steps, info.left) == ("TicTacToe-v0", 3, 96, {})


@pytest.mark.parametrize("algorithm", SETTINGS)
def test_any_algorithm_is_interrupted_and_resumed(algorithm):
    first = new_model(algorithm)
    interrupt(first, 72, 136)
    assert runs.read_run("run").left == {"steps": 64, "share": pytest.approx(64 / 136)}
    second = new_model(algorithm)
    found = []
    look = At(72, lambda: found.append(weights(second)))
    second.learn(136, [look, RunCallback("run", resume=True)])
    assert torch.equal(found[0], weights(first)) and not torch.equal(found[0], weights(second))
    assert second.num_timesteps == runs.read_run("run").steps == 136


def test_a_resumed_run_plays_new_games():
    def first_boards(steps, total):
        model = new_model(env=make_vec_env("Grid2048-v0", 4))
        boards = []
        look = At(steps, lambda: boards.append(model._last_obs.copy()))
        model.learn(total, [RunCallback("run", resume=True), look])
        return boards[0]

    assert not np.array_equal(first_boards(0, 32), first_boards(32, 64))


def test_a_resumed_run_refills_its_replay_buffer_before_it_learns():
    first = new_model(DQN).learn(64, RunCallback("run"))
    second = new_model(DQN).learn(64 + 16, RunCallback("run", resume=True))
    assert torch.equal(weights(second), weights(first))


def test_games_that_started_late_stay_out_of_the_results(logged):
    class Late(VecEnvWrapper):
        def reset(self):
            return self.venv.reset()

        def step_wait(self):
            *step, infos = self.venv.step_wait()
            return *step, [info | {"late_start": True} for info in infos]

    new_model(env=Late(games())).learn(64, RunCallback("run"))
    assert "win_rate" not in logged
    new_model().learn(64, RunCallback("whole games"))
    assert "win_rate" in logged


def test_a_finished_run_is_loaded_and_left_as_it_is():
    first = new_model().learn(64, RunCallback("run", resume=True))
    files = {path: path.read_bytes() for path in Path("run").rglob("*.*")}
    again = new_model().learn(64, RunCallback("run", resume=True))
    assert torch.equal(weights(again), weights(first)) and again.num_timesteps == 64
    assert {path: path.read_bytes() for path in Path("run").rglob("*.*")} == files


def test_one_callback_serves_several_calls_of_learn_but_only_one_model():
    model = new_model()
    callback = RunCallback("run")
    for _ in range(2):
        model.learn(32, callback, reset_num_timesteps=False)
    assert runs.read_run("run").steps == 64
    with pytest.raises(FileExistsError, match="pass resume=True"):
        new_model().learn(96, callback)


def test_schedules_follow_a_budget_of_minutes_across_a_resume(monkeypatch):
    def explore(model):  # A step takes a second.
        monkeypatch.setattr("time.monotonic", lambda: float(model.num_timesteps))
        return model

    settings = {"exploration_fraction": 1, "exploration_final_eps": 0}
    first = explore(new_model(DQN, **settings))
    interrupt(first, 64, sys.maxsize, minutes=2, evaluate_every=10**6)
    assert first.exploration_rate == pytest.approx(1 - 60 / 120)
    second = explore(new_model(DQN, **settings))
    rates = []
    look = At(100, lambda: rates.append(second.exploration_rate))
    second.learn(sys.maxsize, [look, RunCallback("run", minutes=2, resume=True)])
    assert rates == [pytest.approx(1 - 96 / 120)] and second.num_timesteps == 120


def test_other_callbacks_save_an_ordinary_model():
    model = new_model().learn(32, [RunCallback("run"), CheckpointCallback(4, "other")])
    for each in (model, MaskablePPO.load("other/rl_model_16_steps.zip")):
        assert not [name for name in vars(each) if callable(getattr(MaskablePPO, name, None))]


def test_statistics_are_saved_restored_and_required():
    first = new_model(env=VecNormalize(games()))
    interrupt(first, 64, 96)
    stored = pickle.loads(Path("run/vecnormalize.pkl").read_bytes())
    np.testing.assert_array_equal(stored.obs_rms.mean, first.env.obs_rms.mean)
    with pytest.raises(ValueError, match="without VecNormalize"):
        new_model().learn(96, RunCallback("run", resume=True))
    second = new_model(env=VecNormalize(games())).learn(96, RunCallback("run", resume=True))
    assert second.env.obs_rms.count == pytest.approx(stored.obs_rms.count + 4 + 32)
    assert second.env.ret_rms.count == pytest.approx(96, abs=0.01)


def test_a_stock_vec_env_gives_a_folder_that_plays_and_logs():
    env = env_util.make_vec_env("Grid2048-v0", 4, env_kwargs={"size": 2, "render_mode": None})
    model = new_model(env=env).learn(128, RunCallback("run", tensorboard=True))
    info = runs.read_run("run")
    assert info.env_options == {"size": 2}
    stored, live = (
        evaluate(info.env_id, each, 5, options={"size": 2}, optimum=False)
        for each in ("run", model)
    )
    assert stored["mean_score"] == live["mean_score"]
    log = EventAccumulator("run/tensorboard").Reload()
    assert {"train/value_loss", "rollout/ep_rew_mean"} <= set(log.Tags()["scalars"])
    assert log.Scalars("mean_score")[-1].value >= 4


def test_another_game_seed_or_algorithm_is_not_resumed():
    new_model().learn(32, RunCallback("run"))
    for model, words in [
        (new_model(env=games(illegal_reward=-5)), "illegal_reward -5"),
        (new_model(seed=4), "seed 4"),
        (new_model(PPO), "algorithm PPO"),
    ]:
        with pytest.raises(ValueError, match=f"can't resume with {words}"):
            model.learn(64, RunCallback("run", resume=True))
    assert runs.read_run("run").steps == 32


def test_a_function_trains_once_it_is_left_out_of_the_stored_options():
    def model():
        return new_model(env=games(shaping=lambda boards: np.zeros(len(boards))))

    with pytest.raises(TypeError, match=r"shaping can't hold the function.*env_options"):
        model().learn(32, RunCallback("run"))
    model().learn(32, RunCallback("run", env_options={}))
    assert runs.read_run("run").env_options == {}


def test_learning_from_both_seats_logs_the_length_of_games(logged):
    new_model(env=games(opponent=None), gamma=-0.98).learn(64, RunCallback("run"))
    info = runs.read_run("run")
    assert "opponent" not in info.env_options
    assert 5 <= min(logged["moves_a_game"]) <= max(logged["moves_a_game"]) <= 9


def test_a_crash_in_learn_saves_the_run_and_leaves_ctrl_c_and_the_folder_usable():
    handler = signal.getsignal(signal.SIGINT)
    for steps in (40, 52):
        model = new_model()
        with pytest.raises(ZeroDivisionError):
            model.learn(64, [At(steps, lambda: 1 / 0), RunCallback("run", resume=True)])
        saved = MaskablePPO.load("run/model.zip")
        assert saved.num_timesteps == runs.read_run("run").steps == steps
        assert torch.equal(weights(saved), weights(model))
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    new_model().learn(84, RunCallback("run", resume=True))
    assert runs.read_run("run").steps == 84 and signal.getsignal(signal.SIGINT) == handler


@unix_only
def test_ctrl_c_saves_although_it_kills_the_worker_processes(capfd):
    def train_in_a_group_of_its_own():
        os.setsid()  # So the signal reaches only this process and its worker.
        env = SubprocVecEnv([lambda: gym.make("TicTacToe-v0")], "fork")

        def press_ctrl_c():
            os.killpg(os.getpid(), signal.SIGINT)
            env.processes[0].join()

        model = PPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1)
        model.learn(100, [RunCallback("run"), At(20, press_ctrl_c)])

    # Forking saves importing PyTorch again.
    training = multiprocessing.get_context("fork").Process(target=train_in_a_group_of_its_own)
    training.start()
    training.join()
    assert "Saved. To go on, pass resume=True" in capfd.readouterr().err
    assert PPO.load("run/model.zip").num_timesteps == runs.read_run("run").steps == 20


@unix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_survive_lambdas_in_their_options_and_wrappers():
    class OtherSeats(gym.Wrapper):
        """With a wrapper of the user's own, `opponent=None` is not refused."""

    def make():
        env = gym.make("TicTacToe-v0", opponent=None, reward=lambda *step: 0.0 * step[1])
        return OtherSeats(gym.wrappers.TransformReward(env, lambda reward: reward))

    env = SubprocVecEnv([make], "fork")
    model = PPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1)
    with pytest.raises(TypeError, match="reward can't hold the function <lambda>"):
        model.learn(8, RunCallback("run"))
    model.learn(8, RunCallback("run", env_options={}))
    env.close()
    assert runs.read_run("run").steps == 8


def test_an_algorithm_that_cannot_be_stopped_is_refused():
    with pytest.raises(TypeError, match="ARS ignores"):
        ARS("LinearPolicy", make_vec_env("TicTacToe-v0", 1)).learn(10, RunCallback("run"))


def files():
    return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def resuming(model, steps=96, *others, **settings):
    return model.learn(steps, [RunCallback("run", resume=True), *others], **settings)


def test_resuming_leaves_the_policy_and_the_settings_as_the_program_made_them():
    first = resuming(new_model(DQN), 64)
    second = new_model(DQN)
    policy = second.policy
    frozen = second.q_net.q_net[0].weight.requires_grad_(False)
    resuming(second, 160, CheckpointCallback(8, "other"))
    assert second.policy is policy and torch.equal(frozen, first.q_net.q_net[0].weight)
    assert not torch.equal(weights(second), weights(first))
    saved = [DQN.load(path) for path in ("run/model.zip", "other/rl_model_96_steps.zip")]
    assert [model.learning_starts for model in (second, *saved)] == [16] * 3


def test_a_model_that_is_not_the_runs_is_refused_and_nothing_changes():
    resuming(new_model(), 32).save("early.zip")
    resuming(new_model(), 64)
    before = files()
    relu = {"net_arch": [8], "activation_fn": torch.nn.ReLU}
    for model, words in [
        (new_model(width=5), "another network"),
        (MaskablePPO("MlpPolicy", games(), seed=3, policy_kwargs=relu), "only one has ReLU, Tanh"),
        (new_model(learning_rate=0.1).learn(64), "trained elsewhere"),
        (MaskablePPO.load("early.zip", games()), "has gone on without it"),
    ]:
        own = weights(model)
        with pytest.raises(ValueError, match=words):
            resuming(model)
        assert torch.equal(weights(model), own) and files() == before


@pytest.mark.parametrize("loaded", [False, True])
def test_a_model_keeps_what_it_has_learnt_since_the_runs_last_save(loaded):
    model = resuming(new_model(), 32)
    model = (MaskablePPO.load("run/model.zip", games()) if loaded else model).learn(64)
    newer = weights(model)
    found = []
    resuming(model, 64, At(32, lambda: found.append(weights(model))))
    assert torch.equal(found[0], newer) and runs.read_run("run").steps == 64


def test_a_program_that_fine_tunes_a_model_can_be_run_again():
    new_model().learn(32).save("base.zip")
    first = resuming(MaskablePPO.load("base.zip", games()), 64)
    assert torch.equal(weights(resuming(MaskablePPO.load("base.zip", games()), 64)), weights(first))


def test_a_model_without_pytorch_weights_is_never_replaced_by_a_new_one():
    class Foreign(PPO):  # As SBX's algorithms do, it keeps its weights out of SB3's sight.
        def _get_torch_save_params(self):
            return [], []

    resuming(Foreign("MlpPolicy", games(), **ON_POLICY), 32)
    before = files()
    with pytest.raises(ValueError, match="only PyTorch weights"):
        resuming(Foreign("MlpPolicy", games(), **ON_POLICY))
    assert files() == before


@pytest.mark.parametrize("resume", [False, True])
def test_a_scripts_run_is_left_alone(resume):
    parser = runs.argument_parser(None, name="own", env="TicTacToe-v0", minutes=1)
    run = runs.Run.start(parser.parse_args(["--out", "run"]), runs.IN_A_ROW, lambda _: {})
    with run.training("win rate", lambda: None) as go_on:
        go_on(5)
    before = files()
    with pytest.raises((ValueError, FileExistsError), match=r"a script began|already holds"):
        new_model(seed=0).learn(32, RunCallback("run", resume=resume))
    assert files() == before


def test_the_envs_own_seed_decides_the_games_after_resuming():
    def seed_after(seed, folder):
        for steps in (32, 64):
            model = new_model(env=games(seed=seed), seed=None)
            model.learn(steps, RunCallback(folder, resume=True))
        return model.env.get_attr("np_random_seed")[0]

    assert seed_after(1, "a") == seed_after(1, "b") != seed_after(2, "c")


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_weights_that_are_not_finite_replace_nothing(value):
    first = new_model(DQN).learn(32, RunCallback("run", evaluate_every=1000))
    model = new_model(DQN)
    with pytest.raises(ValueError, match="diverged"):
        resuming(model, 40, At(40, lambda: model.q_net.q_net[0].bias.data.fill_(value)))
    assert torch.equal(weights(DQN.load("run/model.zip")), weights(first))
    assert runs.read_run("run").steps == 32


def test_resuming_keeps_the_best_model_and_the_logs():
    def train(steps, reward):
        test = games(reward={"survival": reward}, illegal_reward=0, seed=0)
        best = MaskableEvalCallback(test, eval_freq=8, best_model_save_path="run", verbose=0)
        model = resuming(new_model(env=games(monitor_dir="episodes")), steps, best)
        model.env.close()
        return sum(map(len, model.env.env_method("get_episode_rewards")))

    episodes = train(32, 1) + train(64, -1) + train(64, 1)
    assert MaskablePPO.load("run/best_model.zip").num_timesteps == 32
    assert np.load("run/evaluations.npz")["timesteps"].tolist() == [32, 64]
    logs = [path.read_text().splitlines()[2:] for path in Path("episodes").glob("*monitor.csv")]
    assert sum(map(len, logs)) == episodes > 0


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_statistics_that_another_training_left_are_ignored(algorithm):
    Path("run").mkdir()
    VecNormalize(games()).save("run/vecnormalize.pkl")
    resuming(new_model(algorithm), 32)
    with pytest.raises(ValueError, match="the run has no statistics"):
        resuming(new_model(algorithm, VecNormalize(games())))
    assert resuming(new_model(algorithm)).num_timesteps == 96


@pytest.mark.parametrize(
    "hook", ["_init_callback", "_on_training_start", "_on_step", "_on_training_end"]
)
def test_a_failure_in_a_thread_that_lives_on_frees_the_folder(hook):
    failing = At(-1, None)
    model = new_model()
    setattr(failing, hook, lambda: 1 / 0)
    order = -1 if hook == "_on_training_end" else 1
    with ThreadPoolExecutor(1) as pool:
        trial = pool.submit(model.learn, 32, [RunCallback("run"), failing][::order])
        assert isinstance(trial.exception(), ZeroDivisionError)
        assert resuming(new_model(), 32).num_timesteps == 32
    assert "train" not in vars(model)


@pytest.mark.parametrize("total", [float("inf"), np.int64(10**6), np.float32(1e6)])
def test_any_number_is_a_budget(total):
    interrupt(new_model(), 32, total)
    content = json.loads(Path("run/run.json").read_text(), parse_constant=pytest.fail)
    assert content["steps"] == runs.read_run("run").steps == 32


def test_a_run_stores_options_as_they_were_set_and_lets_a_curriculum_go_on():
    model = new_model()
    model.env.set_attr("opponent", "greedy")
    resuming(model, 32)
    assert runs.read_run("run").env_options["opponent"] == "greedy"
    model.env.set_attr("opponent", "perfect")
    assert resuming(model, 64).num_timesteps == 64


def test_another_env_seed_is_refused_and_one_left_out_is_the_runs():
    def seed_after(steps, env, folder="run"):
        new_model(env=env, seed=None).learn(steps, RunCallback(folder, resume=True))
        return env.get_attr("np_random_seed")[0]

    env = games(seed=1)
    seed_after(32, env)
    with pytest.raises(ValueError, match="the env's seed 2: the run has 1"):
        seed_after(64, games(seed=2))
    assert seed_after(32, games()) == seed_after(32, env) == seed_after(32, env) != 1
    for _ in range(2):
        seed_after(32, games(), "unseeded")
    with pytest.raises(ValueError, match="the run has none"):
        seed_after(32, games(seed=1), "unseeded")


def test_a_changed_hyperparameter_is_recorded():
    for steps, rate in ((32, 0.01), (64, 0.01), (96, 0.02)):
        resuming(new_model(learning_rate=rate), steps)
    stages = [(stage["steps"], stage["settings"]) for stage in runs.read_run("run").stages]
    assert stages == [(0, {"learning_rate": 0.01}), (64, {"learning_rate": 0.02})]


def test_a_compiled_policy_gets_a_curve_plays_itself_and_resumes():
    def compiled():
        model = new_model()
        model.policy = torch.compile(model.policy, backend="eager")
        return model

    with torch.compiler.set_stance("force_eager"):  # Its wrapper is what matters here.
        first = resuming(compiled(), 32, SelfPlay({"self": 1}))
        assert torch.equal(weights(resuming(compiled(), 32)), weights(first))
        resuming(new_model(), 64)
    info = runs.read_run("run")
    assert {0, 32, 64} <= {point["steps"] for point in info.evaluations} and not info.stages


def test_a_curriculum_of_opponents_leaves_the_curves_own():
    model = resuming(new_model(learning_rate=0.0), 32)
    model.env.set_attr("opponent", "greedy")
    resuming(model, 64)
    info = runs.read_run("run")
    assert info.measure == "points rate against random"
    assert len({point["value"] for point in info.evaluations}) == 1


def test_self_play_in_a_hidden_game_needs_no_agent_that_reads_the_board():
    env = make_vec_env("Secretive-v0", 4, unseen="card 0", deals=2)
    resuming(new_model(env=env), 32, SelfPlay())
    assert runs.read_run("run").measure.endswith("against random")

import pytest

from grid_envs.runs import curve


@pytest.fixture(autouse=True)
def _no_pictures_of_curves(monkeypatch):
    monkeypatch.setattr(curve, "save_picture", lambda *_: None)

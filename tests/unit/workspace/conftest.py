import pytest

from tests.unit.workspace.scene import Scene


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, so that the developer's own git settings play no part."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return folder


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path.resolve())

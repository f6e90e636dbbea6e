import pytest


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write a file in the current, empty folder, and return its name."""
    monkeypatch.chdir(tmp_path)

    def save(content, name="data.csv", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else content.encode(encoding)
        )
        return name

    return save

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from rgcv_framework.cli import main


@pytest.fixture
def rgcv_command(tmp_path, monkeypatch):
    """Run `rgcv` in an empty folder, and insist on an exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def refused(rgcv_command, tmp_path):
    """Run a command that must fail with one line and leave every file as it was."""

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(*arguments):
        before = files()
        result = rgcv_command(*arguments, code=2)
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1
        assert files() == before
        return result.stderr

    return run


@pytest.fixture
def clean():
    rows, columns = np.mgrid[:64, :72]
    return 128 + 60 * np.sin(rows / 9) * np.cos(columns / 11)


@pytest.fixture
def save_noisy(clean, tmp_path):
    def save(name, seed=0):
        noisy = np.clip(clean + np.random.default_rng(seed).normal(0, 12, clean.shape), 0, 255).round()
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(noisy.astype(np.uint8)).save(tmp_path / name)
        return noisy

    return save

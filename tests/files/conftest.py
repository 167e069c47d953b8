import pytest

from rgcv_framework.files.tables import Dialect, read_table


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=(), **reading):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, Dialect(**reading), wanted)

    return read

import os
import subprocess
import sys
import time
from importlib.util import find_spec

import pytest

from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import atomic, check_output
from bayeslung.runtime.parallel import parallel_map


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "table.csv"
    target.write_text("old")

    def interrupted():
        with atomic(target) as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("table.csv", "old")]


def test_an_output_may_not_be_an_input(tmp_path):
    (tmp_path / "a.csv").touch()
    (tmp_path / "x").mkdir()
    with pytest.raises(InputError, match="overwrite an input"):
        check_output(tmp_path / "a.csv", str(tmp_path / "x" / ".." / "a.csv"))


def test_an_output_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a writable folder"):
        check_output(tmp_path / "file" / "new" / "model")


def test_slow_work_moves_to_workers_and_keeps_its_order():
    def slow(item):
        time.sleep(0.1)
        return item, os.getpid()

    items, processes = zip(*parallel_map(slow, range(30), title="", workers=2), strict=True)
    assert items == tuple(range(30))
    assert os.getpid() in processes
    assert len(set(processes)) == 2


@pytest.mark.skipif(not find_spec("triton"), reason="only PyTorch's CUDA build brings Triton")
def test_a_process_that_loaded_triton_ends_in_silence():
    script = "from bayeslung.runtime.memory import collect_seldom; collect_seldom(); import triton"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""

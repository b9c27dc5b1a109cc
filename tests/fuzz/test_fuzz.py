"""Runs each NAME_fuzzer.cc, from the files in seeds/NAME and the words in NAME.dict, if any."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.paths import CMAKE_BUILD, built

HERE = Path(__file__).parent
NAMES = sorted(file.stem.removesuffix("_fuzzer") for file in HERE.glob("*_fuzzer.cc"))


@pytest.mark.parametrize(
    "extent",
    [
        pytest.param("-runs=3000", id="brief"),
        pytest.param("-max_total_time=600", id="long", marks=pytest.mark.long),
    ],
)
@pytest.mark.parametrize("name", NAMES)
def test_no_input_crashes_or_hangs_the_reader(name, extent, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    program = built(CMAKE_BUILD / "tests" / "fuzz" / f"{name}_fuzzer")
    command = [program, extent, "-seed=1", "-timeout=60", "-len_control=0", corpus]
    if (seeds := HERE / "seeds" / name).is_dir():
        command.append(seeds)
    if (words := HERE / f"{name}.dict").exists():
        command.append(f"-dict={words}")
    result = subprocess.run(
        command,
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, f"the input is in {tmp_path}\n{result.stderr[-6000:]}"
    # Without feedback from the instrumented code, libFuzzer would keep no input.
    assert int(re.findall(r"corp: (\d+)", result.stderr)[-1]) > 10

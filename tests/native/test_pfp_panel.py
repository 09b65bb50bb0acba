"""Every variant of the sketch's kernel that this CPU can run, not only the one that it chooses."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.native_only  # it compiles for the machine that it runs on

SOURCES = Path(__file__).parents[2] / "native" / "src"
PANEL = 128
DRIVER = """
#include "pfp_panel.h"
int run(int variant, const uint32_t *words, size_t rows, const int8_t *ab, int32_t *sums) {
    __typeof__(&sweep_panel) variants[3] = {sweep_panel_portable};
#ifdef __x86_64__
    variants[1] = __builtin_cpu_supports("avx2") ? sweep_panel_avx2 : NULL;
    variants[2] = __builtin_cpu_supports("avx512vnni") ? sweep_panel_vnni : NULL;
#endif
    if (variants[variant])
        variants[variant](words, rows, ab, ab + rows, sums, sums + PFP_PANEL);
    return variants[variant] != NULL;
}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    library = tmp_path_factory.mktemp("panel") / "panel.so"
    command = ["cc", "-O3", "-shared", "-fPIC", f"-I{SOURCES}", "-xc", "-", "-o", library]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    return ctypes.CDLL(str(library)).run


@pytest.mark.parametrize("variant", range(3), ids=["portable", "avx2", "vnni"])
@pytest.mark.parametrize("rows", [8, 200, 60_000])
def test_sums_are_exact(run, variant, rows):
    rng = np.random.default_rng(rows)
    columns = rng.integers(0, 256, (PANEL, rows), np.uint8)
    vectors = rng.integers(-127, 128, (2, rows), np.int8)
    columns[0], vectors[0] = 255, -127  # the greatest sum
    words, sums = columns.view("<u4").T.copy(), np.empty((2, PANEL), np.int32)
    if not run(variant, words.ctypes, ctypes.c_size_t(rows), vectors.ctypes, sums.ctypes):
        pytest.skip("this CPU lacks the instructions")
    np.testing.assert_array_equal(sums, vectors.astype(float) @ columns.T)

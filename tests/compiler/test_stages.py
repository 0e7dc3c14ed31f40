"""Each stage of the compiler prints, and a golden file shows it."""

import pytest

GRAPH = """HloModule stages
ENTRY main {
  x = bf16[256,128] parameter(0)
  w = bf16[128,512] parameter(1)
  product = bf16[256,512] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT y = bf16[256,512] tanh(product)
}
"""


@pytest.mark.parametrize("stage", ["read", "formula", "nest", "lower", "unroll", "schedule"])
def test_a_stage_prints_as_its_golden_file_shows(trntune, tmp_path, golden, stage):
    """Under the vendor's model, which no new measurement changes."""
    (tmp_path / "stages.hlo").write_text(GRAPH)
    printed = trntune("sim", "stages.hlo", "--model", "vendor", "--print-after", stage).stderr
    golden(f"{stage}.txt", printed)

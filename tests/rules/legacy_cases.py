"""For each rule of the legacy API, kernels that break it and keep it.

`a` is a float32 tile of 32 by 32 in SBUF, and `x` and `out` are in HBM.
"""

# ruff: noqa: E501

from rules.judging import legacy

PLACED = "c = nl.ndarray((32, 32), nl.float32, ncc.sbuf.mod_alloc(base_addr=0))\n"
ROWS = "rows, i, j = nl.zeros((32, 1), nl.int32), nl.arange(32)[:, None], nl.arange(32)[None, :]\n"
HELPER = "def scratch():\n    return nl.ndarray((4, 4), nl.float32, nl.<<shared_hbm||hbm>>)\n"
INNER = "@nki.jit\ndef inner(a):\n    a[...] = nl.exp(a)\n"
KERNEL = "@nki.jit\ndef kernel(x):"

# fmt: off
CASES = [
    ("legacy_api", legacy(head=KERNEL + "  # here").on(nki="0.4").kept_with(nki="0.3")),
    ("block_dimension", legacy("nl.exp(nl.ones((2, nl.par_dim(4), 4), nl.float32)<<||[0]>>)")),
    ("branch_on_tile", legacy("if a<<[0, 0]|| is not None>>:\n    pass")),
    ("branch_on_index", legacy(ROWS + "nl.exp(a[i, j], mask=(i < 4) <<and||&>> (j < 4))")),
    ("index_assignment", legacy(ROWS + "<<j||rows>>[0, 0] = 1")),
    ("broadcast_shapes", legacy("b = nl.zeros((32, <<1||32>>), nl.float32)\nb[...] = a  # here")),
    ("operator_broadcast", legacy("b = <<a + a[0:1, :]||nl.add(a, a[0:1, :])>>")),
    ("inverted_boolean", legacy("nl.invert(<<nl.less(a, 0.0)||nl.zeros((4, 4), nl.int8)>>)")),
    ("tensor_truth", legacy("if x<<|| is not None>>:\n    pass")),
    ("tile_scope", legacy("for i in nl.sequential_range(2):\n    a<<||[...]>> = nl.exp(a)\nnl.abs(a)  # here\na = nl.load(x)")),
    ("tile_scope", legacy("for i in range(2):\n    if <<i||x.shape[0]>> < 1:\n        b = nl.exp(a)\n    else:\n        b = nl.abs(a)\n    nl.tanh(b)  # here")),
    ("output_dependency", legacy("for i in nl.<<affine||sequential>>_range(2):\n    a[...] = nl.add(a, 1.0)  # here")),
    ("output_dependency", legacy("for i in nl.affine_range(2):\n    nl.store(out[:, <<0||i>>], a[:, i])")),
    ("output_dependency", legacy("for i in nl.affine_range(2):\n    a[...] <<= a +||+=>> 1.0")),
    ("partition_count", legacy("nisa.tensor_tensor(a, a[0:1, :]<<||.broadcast_to(a.shape)>>, nl.add)")),
    ("operand_rank", legacy("nl.transpose(a.reshape((32, <<4, 8||32>>)))")),
    ("index_rank", legacy("nl.exp(a[nl.arange(8)<<||[:, None]>>, 0])")),
    ("mixed_indexing", legacy(ROWS + "nl.exp(a[i, <<:||j>>])")),
    ("mask_expression", legacy("for i in nl.sequential_range(4):\n    nl.exp(a, mask=i<< % 2||>> < 1)")),
    ("indirect_access", legacy(ROWS + "nl.load<<_transpose2d||>>(x[rows, j])")),
    ("indirect_access", legacy("rows = nl.zeros((32, 1), nl.int32)\ni, j = <<nl.mgrid[0:32, 0:32]||nl.arange(32)[:, None], nl.arange(32)[None, :]>>\nnl.load(x[rows[i, 0], j])  # here")),
    ("indirect_access", legacy(ROWS + "a[:, 0] = <<||nisa.tensor_copy_dynamic_src>>(a[i, rows[0, 0]])")),
    ("annotated_shape", legacy("b: nt.tensor[32, <<64||32>>] = nl.exp(a)")),
    ("immutable_parameter", legacy("nl.store(x, a)  # here", head="@nki.jit\ndef kernel(x<<||: nt.mutable_tensor>>):", tail="return out, x")),
    ("mutable_parameter", legacy(head="@nki.jit\ndef kernel(x: nt.mutable_tensor):  # here", tail="return out<<||, x>>")),
    ("tensor_results", legacy("b = nl.exp(a)  # here", tail="return <<b||out>>")),
    ("shared_hbm_scope", legacy("for i in range(1):\n    nl.ndarray((4, 4), nl.float32, nl.<<shared_hbm||hbm>>)")),
    ("shared_hbm_scope", legacy("scratch()", head=HELPER + KERNEL)),
    ("nested_grid", legacy("inner<<[2]||>>(a)", head=INNER + KERNEL)),
    ("while_entry", legacy("going = nt.scalar(<<nl.zeros((1, 1), nl.int32)||True>>)\nwhile going:  # here\n    going = nt.scalar(nl.zeros((1, 1), nl.int32))").on(trip_count=2)),
    ("allocated_bias", legacy(PLACED + "c[...] = nisa.activation(nl.exp, a<<||, bias=a[:, 0]>>)")),
    ("allocated_transpose", legacy(PLACED + "c[...] = nisa.nc_transpose(a<<||, engine=nisa.engine.vector>>)")),
    ("allocated_fill", legacy("nl.<<ones||ndarray>>((4, 4), nl.float32, ncc.sbuf.mod_alloc(base_addr=0))")),
    ("allocated_hbm", legacy(PLACED + "nl.ndarray((4, 4), nl.float32, nl.<<hbm||sbuf>>)")),
    ("activation_operand_type", legacy("nisa.activation(nl.exp, a, bias=nl.ones((32, 1), nl.<<int8||bfloat16>>))")),
    ("psum_update", legacy("p = nl.zeros((32, 32), nl.float32, nl.psum)\np += <<a||nisa.nc_matmul(a, a)>>")),
]
# fmt: on

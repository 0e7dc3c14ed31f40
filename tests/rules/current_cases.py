"""For each rule of the current API, kernels that break it and keep it.

`a` and `b` are float32 tiles of 32 by 32 in SBUF, `p` is one in PSUM, and `x` and `out` are in HBM.
"""

# ruff: noqa: E501

from rules.judging import Case

HALVES = "h, g = typed(nl.bfloat16), typed(nl.bfloat16)\n"
WORDS = "i, j = typed(nl.uint32), typed(nl.uint32)\n"
HALVES_IN_HBM = "m = nl.ndarray((32, 128), nl.bfloat16, nl.hbm)\n"
ROWS = "rows = typed(nl.uint32, (32, 1))\n"
GATHERED = "x.ap([[32, 32], [1, 32]], vector_offset=rows)"
GATHERED_HALVES = "m.ap([[128, 32], [1, 32]], vector_offset=rows)"
OFFSET = "at = typed(nl.int32, (1, 1))\n"
LOOP = "def body(i):\n    {}\nnl.fori_loop(0, 2, body)"

# fmt: off
MACHINE = [
    ("operand_memory", Case("nisa.reciprocal(b, <<x||a>>)")),
    ("operand_shapes", Case("nisa.tensor_tensor(b, a, <<a[:, :1]||a>>, nl.add)")),
    ("argument_values", Case("nisa.activation(b, <<nl.add||nl.exp>>, a)")),
    ("tile_capacity", Case("nl.ndarray((<<129||128>>, 4), nl.float32)")),
    ("out_of_bounds", Case("nisa.memset(a[:, <<32||31>>], 0.0)")),
    ("partition_start", Case("nisa.memset(tile(64, 4)[<<8:24||32:48>>], 1.0)")),
    ("input_partitions", Case("c = tile(64, 32)\nnisa.tensor_tensor(b, c[32:], <<a||c[32:]>>, nl.add)")),
    ("input_partitions", Case("nisa.nc_matmul(psum(), tile(64, 32)[<<32:||:32>>], a)")),
    ("psum_type", Case("nisa.tensor_copy(psum(nl.<<bfloat16||float32>>), a)").on(target="trn1")),
    ("random_state", Case("nisa.rand_set_state(typed(nl.uint32, (32, <<4||6>>)))")),
    ("random_state", Case("nisa.set_rng_seed(typed(nl.uint32, (<<32||1>>, 1)))")),
    ("single_partition", Case("n = <<2||1>>\nnisa.sequence_bounds(tile(n, 2, 8), tile(n, 8))  # here")),
    ("engine_operation", Case("nisa.memset(b, 0.0, nisa.engine.<<scalar||gpsimd>>)")),
    ("gpsimd_psum", Case("nisa.tensor_copy(b, <<p||a>>, nisa.engine.gpsimd)")),
    ("two_psum_inputs", Case("nisa.tensor_tensor(b, p, <<p||a>>, nl.add)")),
    ("newer_chip", Case("nisa.exponential(b, a)  # here").kept_with(target="trn3")),
    ("newer_chip", Case("nisa.dma_transpose(b, x)  # here").on(target="trn1").kept_with(target="trn2")),
    ("operand_length", Case("nisa.bn_stats(tile(32, 6), tile(32, <<513||512>>))")),
    ("operand_length", Case("nisa.max8(tile(32, 8), tile(32, <<7||8>>))")),
    ("tile_rank", Case("nl.ndarray(<<(32,)||(32, 1)>>, nl.float32)")),
    ("filled_hbm_tensor", Case("nl.zeros((4, 4), nl.float32, nl.<<shared_hbm||sbuf>>)")),
    ("psum_alignment", Case(HALVES + "nisa.nc_transpose(psum(nl.bfloat16, (32, 64))[:, <<1:33||2:34>>], h)")),
    ("psum_address", Case("nisa.nc_matmul(nl.ndarray((32, 32), nl.float32, nl.psum, address=(0, <<128||2048>>)), a, a)")),
    ("scalar_engine_copy", Case("nisa.tensor_copy(b, a, nisa.engine.<<scalar||vector>>)").on(target="trn1")),
    ("random_engine", Case(WORDS + "nisa.rng(i, nisa.engine.<<gpsimd||vector>>)").on(target="trn1")),
]

MATMULS = [
    ("matmul_memory", Case("nisa.nc_matmul(<<b||psum()>>, a, a)")),
    ("matmul_size", Case("nisa.nc_matmul(psum(shape=(32, 513)), a, tile(32, 513))  # here").kept_with(target="trn3")),
    ("matmul_result_type", Case("nisa.nc_matmul(psum(nl.bfloat16), a, a)  # here").kept_with(target="trn3")),
    ("matmul_mixed_types", Case(HALVES + "nisa.nc_matmul(psum(), h, <<a||g>>)")),
    ("double_row", Case("e = typed(nl.<<bfloat16||float8_e5m2>>, (32, 2, 32))\nnisa.nc_matmul(psum(), e, e, perf_mode=nisa.matmul_perf_mode.double_row)  # here")),
    ("matmul_input_type", Case("nisa.nc_matmul(psum(), typed(nl.<<int8||float8_e5m2>>), typed(nl.bfloat16))")),
    ("matmul_input_type", Case("nisa.nc_matmul(psum(), typed(nl.float8_<<e4m3||e5m2>>), typed(nl.float8_e4m3fn))").on(target="trn3")),
    ("ocp_float8", Case("nisa.nc_matmul(psum(), typed(nl.float8_e4m3<<fn||>>), typed(nl.float8_e5m2))")),
    ("transpose_result_type", Case(HALVES + "nisa.nc_transpose(psum(nl.<<bfloat16||float32>>), h)").on(target="trn1")),
    ("transpose_keeps_type", Case(HALVES + "nisa.nc_transpose(psum(nl.<<float32||bfloat16>>), h)")),
    ("transpose_keeps_type", Case(HALVES + "nisa.nc_transpose(<<b||g>>, h)").on(target="trn1")),
    ("matmul_quarter_tiles", Case("nisa.nc_matmul(psum(), a, a, tile_position=(0, 0), tile_size=(<<32||64>>, 128))").on(target="trn1")),
    ("matmul_bank", Case("nisa.nc_matmul(psum(shape=(32, 1024))[:, nl.ds(<<500||512>>, 32)], a, a)")),
    ("transpose_partition", Case("nisa.nc_transpose(psum(shape=(64, 32))[<<32:||:32>>], a)")),
    ("accumulation_start", Case("nisa.tensor_copy(p, a)\nnisa.nc_matmul(p, a, a, accumulate=<<True||False>>)\nnisa.nc_matmul(p, a, a, accumulate=True)")),
    ("microscaling_shapes", Case("n = <<16||32>>\nnisa.quantize_mx(typed(nl.float8_e5m2_x4, (n, 8)), typed(nl.bfloat16, (n, 32)), typed(nl.uint8, (n, 8)))  # here").on(target="trn3")),
]

OPERATORS = [
    ("missing_operator", Case("nisa.tensor_tensor(b, a, a, nl.<<divide||power>>)")),
    ("missing_operator", Case("nisa.tensor_scalar(b, a, nl.<<power||multiply>>, -1.0)")),
    ("missing_operator", Case("nisa.tensor_scalar(b, a, nl.<<divide||reciprocal>>, <<1.0||0.0>>, True)")),
    ("newer_operator", Case("nisa.tensor_scalar(b, a, nl.abs_max, 1.0)  # here").kept_with(target="trn3")),
    ("newer_operator", Case("nisa.tensor_scalar(b, a, nl.square, None)  # here").kept_with(target="trn3")),
    ("newer_operator", Case("nisa.tensor_scalar(b, a, nl.relu, None)  # here").kept_with(target="trn3")),
    ("operator_engine", Case("nisa.tensor_scalar(b, a, nl.<<minimum||add>>, 1.0, engine=nisa.engine.scalar)")),
    ("operator_engine", Case("nisa.tensor_tensor(b, a, a, nl.power, nisa.engine.<<vector||gpsimd>>)")),
    ("operator_kind", Case(WORDS + "nisa.tensor_scalar(j, i, nl.bitwise_and, 1, op1=nl.<<add||left_shift>>, operand1=1)")),
    ("operator_kind", Case("nisa.tensor_tensor(b, a, a, nl.<<abs||maximum>>)")),
    ("operator_kind", Case(WORDS + "nisa.tensor_reduce(j[:, :1], nl.bitwise_or, i, 1, negate=<<True||False>>)")),
    ("operator_kind", Case("nisa.affine_select(b, [[1, 32]], 1, a, 0.0, cmp_op=nl.<<add||not_equal>>)")),
    ("operator_operand", Case("nisa.tensor_scalar(b, a, nl.add, 1.0, op1=nl.add<<||, operand1=2.0>>)")),
    ("operator_operand", Case("nisa.tensor_scalar(b, a, nl.abs, <<2.0||None>>)")),
    ("bitwise_types", Case(WORDS + "nisa.tensor_tensor(j, i, a<<||.view(nl.uint32)>>, nl.bitwise_or)")),
    ("reduction_operator", Case("nisa.activation_reduce(b, nl.exp, a, nl.<<minimum||add>>, tile(32, 1))").on(target="trn3")),
    ("reduction_operator", Case("nisa.tensor_reduce(tile(32, 1), nl.<<equal||minimum>>, a, 1)")),
    ("reduction_operator", Case("nisa.tensor_partition_reduce(tile(1, 32), nl.<<multiply||maximum>>, a)")),
    ("reduction_axes", Case("nisa.tensor_reduce(tile(32, 4), nl.add, tile(32, 4, 4), <<1||2>>)")),
    ("reversed_reduction", Case("nisa.tensor_scalar_reduce(b, a, nl.subtract, 1.0, nl.add, tile(32, 1), <<True||False>>)")),
    ("scalar_operand_type", Case("nisa.tensor_scalar(b, a, nl.multiply, typed(nl.<<bfloat16||float32>>, (32, 1)))")),
    ("activation_operand_type", Case("nisa.activation(b, nl.exp, a, <<scale||bias>>=typed(nl.bfloat16, (32, 1)))")),
    ("immediate_bias", Case("nisa.activation(b, nl.exp, a, <<bias||scale>>=2.0)").on(target="trn1")),
    ("reciprocal_bias", Case("nisa.activation(b, nl.<<reciprocal||exp>>, a, tile(32, 1))").on(target="trn1")),
    ("operand_type", Case("nisa.tensor_copy_predicated(b, a, typed(nl.<<float32||uint8>>))")),
    ("operand_type", Case("nisa.nc_n_gather(b, a, typed(nl.<<int32||uint32>>))")),
    ("operand_type", Case("nisa.rng(typed(nl.<<float32||uint16>>))")),
    ("no_conversion", Case(HALVES + "nisa.nc_stream_shuffle(<<h||b>>, a, [0] * 32)")),
    ("memset_float", Case(WORDS + "nisa.memset(i, 2<<.0||>>)")),
    ("memset_packed", Case("nisa.memset(typed(nl.float8_e5m2_x4), <<1||0>>)").on(target="trn3")),
    ("range_select_form", Case("c = tile(32, 1)\nnisa.range_select(b, a, nl.less, nl.greater, c, c<<, on_false_value=0.0||>>)")),
]

TRANSFERS = [
    ("dma_psum", Case("nisa.dma_copy(out, p)  # here").kept_with(nki="0.2")),
    ("hardware_descriptors", Case(HALVES + "nisa.dma_copy(<<h||b>>, x, dge_mode=nisa.dge_mode.hwdge)")),
    ("hardware_descriptors", Case(ROWS + f"nisa.dma_copy(b, {GATHERED}, dge_mode=nisa.dge_mode.<<hwdge||swdge>>)")),
    ("runtime_address", Case(ROWS + "nisa.dma_copy(b, <<a||x>>.ap([[32, 32], [1, 32]], vector_offset=rows))")),
    ("runtime_address", Case(OFFSET + "nisa.dma_copy(b[:1], x.ap([[32, 1], [1, 32]], scalar_offset=at), dge_mode=nisa.dge_mode.<<none||hwdge>>)")),
    ("runtime_address", Case(ROWS + f"nisa.dma_copy(<<out||b>>, {GATHERED})")),
    ("dma_engine", Case("nisa.dma_copy(b, x, engine=nisa.engine.scalar<<||, dge_mode=nisa.dge_mode.hwdge>>)")),
    ("dma_priority", Case("nisa.dma_copy(b, x, priority=1)  # here").kept_with(target="trn3")),
    ("skip_without_index", Case("nisa.dma_transpose(b, x, oob_mode=nisa.oob_mode.<<skip||error>>)")),
    ("repeated_indices", Case(ROWS + f"nisa.dma_compute(b, [b, {GATHERED}], nl.add, unique_indices=<<False||True>>)")),
    ("dma_transpose_alignment", Case("nisa.dma_transpose(tile(32, 64)[:, <<4:36||8:40>>], x)")),
    ("dma_transpose_alignment", Case("nisa.dma_transpose(tile(8, 4, <<36||40>>)[:, :, :32], x.reshape((32, 4, 8)))")),
    ("dma_transpose_shape", Case("nisa.dma_transpose(b, x.reshape((32, 1, 32)))  # here").kept_with(nki="0.3")),
    ("dma_transpose_mode", Case("nisa.dma_transpose(b, x, dge_mode=nisa.dge_mode.<<swdge||unknown>>)")),
    ("hardware_transpose", Case(HALVES_IN_HBM + "n = <<32||16>>\nnisa.dma_transpose(typed(nl.bfloat16, (128, n)), m[:n], dge_mode=nisa.dge_mode.hwdge)  # here")),
    ("hardware_transpose_whole", Case(HALVES_IN_HBM + "nisa.dma_transpose(typed(nl.bfloat16, (64, 16)), m[:16, :64], dge_mode=nisa.dge_mode.hwdge)  # here").on(nki="0.5").kept_with(nki="0.6")),
    ("indirect_transpose", Case(HALVES + HALVES_IN_HBM + f"rows = typed(nl.<<int32||uint32>>, (32, 1))\nnisa.dma_transpose(h, {GATHERED_HALVES})  # here")),
    ("gpsimd_dma_size", Case("n, peer = <<257||256>>, 1 - nl.program_id(0)\nnisa.sendrecv(tile(16, n), tile(16, n), peer, peer, 0, nisa.dma_engine.gpsimd_dma)  # here").on(grid=2)),
    ("collective_memory", Case("ncc.all_reduce([<<x||a>>], [b], ncc.ReplicaGroup([[0, 1]]), nl.add)")),
    ("collective_memory", Case("ncc.collective_permute(<<[a], [b]||[x], [out]>>, [(0, 1), (1, 0)])")),
    ("collective_form", Case("ncc.all_to_all([x], [out], ncc.ReplicaGroup([[0, 1]]), <<1||0>>)")),
    ("collective_form", Case("ncc.collective_permute_implicit([[x]], [[out]], ncc.ReplicaGroup([[0, 1]]), [<<1||0>>])")),
]

PYTHON = [
    ("tracer_syntax", Case("if x.shape[0] < 0:\n    <<raise ValueError||assert False>>")),
    ("python_statement", Case("with <<memoryview(b'')||nl.no_reorder()>>:\n    pass")),
    ("python_statement", Case("helper()", head="def helper():\n    <<import math||pass>>\n@nki.jit\ndef kernel(x):")),
    ("tracer_syntax", Case("sizes = <<[n for n in x.shape]||list(x.shape)>>")),
    ("python_expression", Case("twice = <<lambda n: 2 * n||2>>")),
    ("inner_function", Case("def body(i):\n    nisa.memset(b, 0.0)\n<<body(0)||nl.fori_loop(0, 1, body)>>")),
    ("closure", Case("nisa.memset(b, <<value||1.0>>)", head="def make(value):\n  @nki.jit\n  def kernel(x):", tail="return out\n  return kernel\nkernel = make(1.0)")),
    ("keyword_only", Case(head="@nki.jit\ndef kernel(x, <<*, ||>>n=1):")),
    ("dictionary_keys", Case("sizes = dict({<<1||'1'>>: 2})")),
    ("list_argument", Case(head="@nki.jit\ndef kernel(x, n=<<[1, 1]||(1, 1)>>):")),
    ("jit_option", Case(head="@nki.jit(<<platform_target='trn2'||>>)\ndef kernel(x):")),
    ("result_memory", Case("out = nl.ndarray(x.shape, x.dtype, nl.<<hbm||shared_hbm>>)")),
    ("result_memory", Case("out = nl.ndarray(x.shape, x.dtype, nl.<<hbm||shared_hbm>>)").on(grid=2)),
    ("no_result", Case(head="@nki.jit\ndef kernel(x):  # here", tail="return <<None||out>>")),
    ("tile_operator", Case("b = <<a + b||nl.add(a, b)>>")),
    ("integer_for_enum", Case("nisa.dma_copy(b, x, dge_mode=<<3||nisa.dge_mode.none>>)")),
    ("string_for_buffer", Case("nl.ndarray((4, 4), nl.float32, <<'psum'||nl.psum>>)")),
    ("runtime_loop_form", Case("for i in nl.dynamic_range(2):\n    nisa.dma_copy(b[:8], x[nl.ds(i<< * 8||>>, 8)])")),
    ("language_division", Case("b = nl.<<fmod||multiply>>(a, a)")),
    ("language_division", Case("b = nl.power(a, <<3.0||a>>)")),
    ("language_matmul", Case("nl.matmul(a, a<<||, transpose_x=True>>)")),
    ("language_matmul", Case(HALVES + "nl.matmul(<<h, h||a, a>>, transpose_x=True)")),
    ("language_store", Case("nl.store(out, <<p||a>>)")),
    ("runtime_loop_form", Case("for i in nl.dynamic_range(<<2, 0, -1||0, 2>>):\n    pass")),
    ("language_copy", Case("nl.copy(p)  # here").on(nki="0.5").kept_with(nki="0.6")),
    ("language_broadcast", Case("nl.add(a, <<tile(32, 1)||b>>)").on(nki="0.4")),
    ("language_rsqrt", Case("nl.rsqrt(p)  # here").kept_with(nki="0.4")),
    ("language_seed", Case("nl.random_seed(<<7||typed(nl.int32, (1, 1))>>)")),
]

RELEASES = [
    ("current_api", Case(head="@nki.jit\ndef kernel(x):  # here").on(nki="2.26.1").kept_with(nki="2.27")),
    ("legacy_name", Case("nl.<<arange||ds>>(0, 4)")),
    ("legacy_form", Case("nl.ndarray((<<nl.par_dim(4)||4>>, 4), nl.float32)")),
    ("legacy_form", Case("nl.load(x<<, mask=True||>>)")),
    ("legacy_form", Case(head="@nki.<<benchmark||jit>>\ndef kernel(x):")),
    ("removed_in_0_3", Case("nisa.dma_copy(a, x, dst_rmw_op=nl.add)  # here").kept_with(nki="0.2.0")),
    ("removed_in_0_3", Case("nisa.affine_select(b, [[1, 32]], 0, 1, a, 0.0)  # here").kept_with(nki="0.2")),
    ("removed_in_0_4", Case("nisa.tensor_copy_dynamic_src(b, a)  # here").kept_with(nki="0.3")),
    ("added_in_0_3", Case("nl.exp(a)  # here").on(nki="0.2").kept_with(nki="0.3")),
    ("added_in_0_4", Case("nl.abs_max(a, 1.0)  # here").on(nki="0.3", target="trn3").kept_with(nki="0.4")),
    ("added_in_0_4", Case("n = nl.tile_size.<<sbuf_fmax||pmax>>").on(nki="0.3")),
    ("added_in_0_5", Case("nl.ndarray((4, 4), nl.float8_e8m0fnu)  # here").on(nki="0.4").kept_with(nki="0.5")),
    ("added_in_0_6", Case(LOOP.format("pass") + "  # here").on(nki="0.5").kept_with(nki="0.7.0b1")),
]

HAZARDS = [
    ("copy_with_bias", Case("nisa.activation(b, nl.<<copy||relu>>, a, tile(32, 1))").on(target="trn1")),
    ("integer_product", Case(WORDS + "nl.multiply(i, <<3||j>>)")),
    ("sbuf_runtime_offset", Case(OFFSET + "nisa.dma_copy(b[:, :4], <<a||x>>.ap([[32, 32], [1, 4]], scalar_offset=at, indirect_dim=1))")),
    ("skipping_transpose", Case(HALVES + HALVES_IN_HBM + ROWS + f"nisa.dma_transpose(h, {GATHERED_HALVES}, oob_mode=nisa.oob_mode.<<skip||error>>)")),
    ("nested_runtime_loop", Case("for i in nl.<<dynamic||affine>>_range(2):\n    for j in nl.dynamic_range(2):  # here\n        pass")),
    ("early_tracer_syntax", Case("sizes = <<[n for n in x.shape]||list(x.shape)>>").on(nki="0.3")),
    ("identity_test", Case("same = x.dtype <<is||==>> nl.float32")),
]
# fmt: on

CASES = MACHINE + MATMULS + OPERATORS + TRANSFERS + PYTHON + RELEASES + HAZARDS

/* Unrolling, and the clean-ups that follow it. */
#include "support/check.h"
#include "support/workbench.h"

static const bir_operand *result_of(const workbench *bench, uint32_t instr) {
    return bir_outs(bench->program, &bench->program->instrs.items[instr]);
}

static uint8_t flag_of(const workbench *bench, uint32_t instr) {
    return bir_attrs_of(bench->program, &bench->program->instrs.items[instr])->accumulation;
}

static void edge_tiles_shrink_and_empty_ones_vanish(void **state) {
    workbench *bench = *state;
    bir_program *loops = bench->program;
    trn_error error;
    bir_expr start = workbench_loop(bench, 4, -100);
    bir_expr left = bir_expr_with(loops, BIR_EXPR_ADD, start, 250);
    bir_dim dims[] = {
        {.step = 100, .count = 128},
        {.step = 1, .count = 100, .count_expr = bir_expr_with(loops, BIR_EXPR_MIN, left, 100)}};
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 100);
    workbench_add(bench, BIR_OP_MEMSET, (bir_attrs){0},
                  bir_access(loops, tile, 0, bir_add_pattern(loops, dims, 2, NULL)),
                  bir_expression(left));
    assert_ok(workbench_run(bench, workbench_unroll, &error));

    assert_int_equal(bench->program->instrs.count, 3);
    assert_int_equal(bir_pattern_of(bench->program, result_of(bench, 1))->elements, 100);
    assert_int_equal(bir_pattern_of(bench->program, result_of(bench, 2))->elements, 50);
    assert_true(result_of(bench, 2)[1].value == 50);
    assert_int_not_equal(result_of(bench, 1)->tensor, result_of(bench, 2)->tensor);
}

static void bounds_and_predicates_may_use_outer_indices(void **state) {
    workbench *bench = *state;
    bir_program *loops = bench->program;
    trn_error error;
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 8);
    bir_expr row = workbench_loop(bench, 5, 1);
    bir_expr column = bir_begin_loop(loops, "j", row, bir_expr_const(loops, -1), -1, 0);
    uint32_t load = workbench_load(bench, tile, column);
    loops->instrs.items[load].predicate = bir_expr_with(loops, BIR_EXPR_ADD, column, -1);
    assert_ok(workbench_run(bench, workbench_unroll, &error));

    assert_int_equal(bench->program->instrs.count, 0 + 1 + 2 + 3 + 4);
    assert_int_equal(result_of(bench, 3)[1].offset, 3);
    assert_int_equal(result_of(bench, 0)->tensor, result_of(bench, 9)->tensor);
}

static void each_block_is_a_tile_and_a_stray_one_is_refused(void **state) {
    workbench *bench = *state;
    trn_error error;
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 8);
    bench->program->tensors.items[tile].blocks = 3;
    bir_operand block = workbench_part(bench, tile, 0, 128, workbench_loop(bench, 3, 128 * 8), 8);
    workbench_add(bench, BIR_OP_MEMSET, (bir_attrs){0}, block, bir_immediate(0));
    bir_end_block(bench->program);
    bir_end_block(bench->program);
    bench->program->tensors.items[tile].blocks = 2;
    assert_fails(workbench_run(bench, workbench_unroll, &error), "block 2 is outside tile 'x'");
    bench->program->tensors.items[tile].blocks = 3;
    assert_ok(workbench_run(bench, workbench_unroll, &error));
    assert_int_equal(result_of(bench, 2)->tensor, result_of(bench, 0)->tensor + 2);
    assert_int_equal(result_of(bench, 2)->offset, 0);
}

static void too_many_instructions_are_refused_without_making_them(void **state) {
    workbench *bench = *state;
    trn_error error;
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 8);
    for (int depth = 0; depth < 6; depth++)
        workbench_loop(bench, 1 << 20, 1);
    workbench_load(bench, tile, 0);
    assert_fails(workbench_run(bench, workbench_unroll, &error),
                 "kernel.py:5: the loops unroll to more than the limit of 50 M");
}

static void unread_work_goes_and_fills_sink(void **state) {
    workbench *bench = *state;
    trn_error error;
    uint32_t zeroes = workbench_tile(bench, "zeroes", BIR_SBUF, 8);
    uint32_t kept = workbench_tile(bench, "kept", BIR_SBUF, 8);
    uint32_t dead = workbench_tile(bench, "dead", BIR_SBUF, 8);
    workbench_add(bench, BIR_OP_MEMSET, (bir_attrs){0}, bir_whole(bench->program, zeroes),
                  bir_immediate(0));
    workbench_load(bench, dead, 0);
    workbench_load(bench, kept, 0);
    workbench_store(bench, kept, 0);
    workbench_store(bench, zeroes, 0);
    workbench_add(bench, BIR_OP_TENSOR_COPY, (bir_attrs){0}, bir_whole(bench->program, kept),
                  bir_whole(bench->program, dead));
    assert_ok(workbench_run(bench, workbench_unroll, &error));
    assert_ok(workbench_run(bench, backend_simplify, &error));

    assert_int_equal(bench->program->instrs.count, 4);
    assert_int_equal(bench->program->instrs.items[2].opcode, BIR_OP_MEMSET);
}

static void resolve(workbench *bench) {
    trn_error error;
    assert_ok(workbench_run(bench, workbench_unroll, &error));
    assert_ok(workbench_run(bench, backend_accumulate, &error));
}

static void groups_start_where_nothing_is_written(void **state) {
    workbench *bench = *state;
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512);
    uint32_t sum = workbench_tile(bench, "sum", BIR_PSUM, 512);
    workbench_add(bench, BIR_OP_MEMSET, (bir_attrs){0}, bir_whole(bench->program, sum),
                  bir_immediate(0));
    workbench_loop(bench, 3, 1);
    workbench_matmul(bench, workbench_part(bench, sum, 0, 128, workbench_loop(bench, 2, 256), 256),
                     data, 0);
    resolve(bench);

    assert_int_equal(workbench_count(bench, BIR_OP_MEMSET), 0);
    for (uint32_t half = 0; half < 2; half++) {
        assert_int_equal(flag_of(bench, half), BIR_ACCUMULATION_START);
        assert_int_equal(flag_of(bench, 2 + half), BIR_ACCUMULATION_ADD);
        assert_int_equal(flag_of(bench, 4 + half), BIR_ACCUMULATION_ADD | BIR_ACCUMULATION_STOP);
    }
}

static void a_matmul_over_half_written_bytes_gets_a_cleared_tile(void **state) {
    workbench *bench = *state;
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512);
    uint32_t sum = workbench_tile(bench, "sum", BIR_PSUM, 512);
    workbench_matmul(bench, workbench_part(bench, sum, 0, 128, 0, 100), data, 0);
    workbench_matmul(bench, bir_whole(bench->program, sum), data, 0);
    resolve(bench);

    assert_int_equal(bench->program->instrs.items[0].opcode, BIR_OP_MEMSET);
    assert_true(flag_of(bench, 1) & flag_of(bench, 2) & BIR_ACCUMULATION_ADD);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORKBENCH_TEST(edge_tiles_shrink_and_empty_ones_vanish),
        WORKBENCH_TEST(bounds_and_predicates_may_use_outer_indices),
        WORKBENCH_TEST(each_block_is_a_tile_and_a_stray_one_is_refused),
        WORKBENCH_TEST(too_many_instructions_are_refused_without_making_them),
        WORKBENCH_TEST(unread_work_goes_and_fills_sink),
        WORKBENCH_TEST(groups_start_where_nothing_is_written),
        WORKBENCH_TEST(a_matmul_over_half_written_bytes_gets_a_cleared_tile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Edges join the accesses that share a byte, and no others. */
#include "backend/footprint.h"
#include "base/numeric.h"
#include "base/rng.h"
#include "bir/verify.h"
#include "support/check.h"
#include "support/workbench.h"

enum { SPAN = 4096 };

static bir_edge_kind edge_between(const workbench *bench, uint32_t earlier, uint32_t later) {
    const bir_instr *instr = &bench->program->instrs.items[later];
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        if (bir_edges(bench->program, instr)[i].producer == earlier)
            return bir_edges(bench->program, instr)[i].kind;
    }
    return 0;
}

static void find_dependences(workbench *bench) {
    backend_pass *const passes[] = {workbench_unroll, backend_allocate_sbuf, backend_assign_engines,
                                    backend_find_dependences};
    trn_error error;
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        assert_ok(workbench_run(bench, passes[i], &error));
}

static void move(workbench *bench, bir_operand to, bir_operand from) {
    workbench_add(bench, BIR_OP_DMA_COPY, (bir_attrs){0}, to, from);
}

static void parts_of_a_tile_are_independent(void **state) {
    workbench *bench = *state;
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 64);
    bir_expr middle = bir_expr_const(bench->program, 32);
    bir_operand source = workbench_part(bench, bench->input, 0, 64, 0, 32);
    move(bench, workbench_part(bench, tile, 0, 64, 0, 32), source);
    move(bench, workbench_part(bench, tile, 64, 64, 0, 32), source);
    move(bench, workbench_part(bench, tile, 0, 64, middle, 32), source);
    move(bench, workbench_part(bench, bench->output, 0, 64, 0, 64),
         workbench_part(bench, tile, 0, 64, 0, 64));
    move(bench, workbench_part(bench, tile, 0, 64, middle, 32), source);
    find_dependences(bench);

    assert_int_equal(bench->program->edges.count, 3);
    assert_int_equal(edge_between(bench, 0, 3), BIR_EDGE_FLOW);
    assert_int_equal(edge_between(bench, 2, 3), BIR_EDGE_FLOW);
    assert_int_equal(edge_between(bench, 3, 4), BIR_EDGE_ANTI);
}

static void tiles_of_a_matrix_in_dram_are_independent(void **state) {
    workbench *bench = *state;
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 64);
    workbench_store(bench, tile, workbench_loop(bench, 1000, 64));
    bir_end_block(bench->program);
    uint32_t other = workbench_tile(bench, "y", BIR_SBUF, 64);
    move(bench, bir_whole(bench->program, other),
         workbench_part(bench, bench->output, 0, 128, bir_expr_const(bench->program, 7 * 64 + 1),
                        64));
    find_dependences(bench);

    assert_int_equal(bench->program->edges.count, 2);
    assert_int_equal(edge_between(bench, 7, 1000), BIR_EDGE_FLOW);
    assert_int_equal(edge_between(bench, 8, 1000), BIR_EDGE_FLOW);
}

static void an_indexed_access_may_touch_anything(void **state) {
    workbench *bench = *state;
    bir_program *loops = bench->program;
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 64);
    uint32_t rows = workbench_tile(bench, "rows", BIR_SBUF, 1);
    workbench_load(bench, rows, 0);
    workbench_store(bench, tile, bir_expr_const(loops, 5000));
    bir_dim dims[] = {{.step = 0, .count = 128}, {.step = 1, .count = 64}};
    bir_pattern indexed = {.index_kind = BIR_INDEX_VECTOR, .index_step = 64};
    bir_operand operands[] = {
        bir_whole(loops, tile),
        bir_access(loops, bench->output, 0, bir_add_pattern(loops, dims, 2, &indexed)),
        bir_whole(loops, rows)};
    bir_add_instr(
        loops,
        (bir_instr){.opcode = BIR_OP_DMA_COPY, .out_count = 1, .in_count = 1, .index_count = 1},
        operands);
    find_dependences(bench);

    assert_int_equal(edge_between(bench, 0, 2), BIR_EDGE_FLOW);
    assert_int_equal(edge_between(bench, 1, 2), BIR_EDGE_FLOW);
}

static void edges_grow_in_step_with_reads_of_many_writes(void **state) {
    enum { COUNT = 300 };
    workbench *bench = *state;
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 1);
    workbench_store(bench, tile, workbench_loop(bench, COUNT, 1));
    bir_end_block(bench->program);
    workbench_loop(bench, COUNT, 1);
    uint32_t all = workbench_tile(bench, "all", BIR_SBUF, COUNT);
    move(bench, bir_whole(bench->program, all),
         workbench_part(bench, bench->output, 0, 128, 0, COUNT));
    find_dependences(bench);

    assert_in_range(bench->program->edges.count, 2 * COUNT - 1, 8 * COUNT);
    trn_error error;
    assert_ok(bir_verify(bench->program, &error));
}

static void a_running_reduction_keeps_its_order(void **state) {
    workbench *bench = *state;
    for (int i = 0; i < 2; i++) {
        bir_operand whole =
            bir_whole(bench->program, workbench_tile(bench, i ? "x" : "y", BIR_SBUF, 64));
        bir_attrs attrs = {.acc = i ? BIR_ACC_ACCUMULATE : BIR_ACC_ZERO_ACCUMULATE,
                           .reduce_op = BIR_ALU_ADD};
        workbench_add(bench, BIR_OP_ACTIVATION, attrs, whole, whole);
    }
    find_dependences(bench);
    assert_int_equal(edge_between(bench, 0, 1), BIR_EDGE_ORDERED);
}

static bir_operand random_access(workbench *bench, rng *random, rng form, bool *touched) {
    bir_dim dims[3];
    for (size_t i = 0; i < COUNT_OF(dims); i++)
        dims[i] = (bir_dim){.step = (int64_t)rng_below(&form, 80) - 30,
                            .count = 1 + (int64_t)rng_below(&form, 5)};
    if (rng_below(&form, 2)) { /* evenly spaced runs */
        dims[1].count = 1;
        dims[2].step = 1;
    }
    int64_t offset = SPAN / 2 + (int64_t)rng_below(random, 100);
    memset(touched, 0, SPAN);
    for (int64_t i = 0; i < dims[0].count * dims[1].count * dims[2].count; i++)
        touched[offset + i % dims[0].count * dims[0].step +
                i / dims[0].count % dims[1].count * dims[1].step +
                i / dims[0].count / dims[1].count * dims[2].step] = true;
    return bir_access(bench->program, bench->output, offset,
                      bir_add_pattern(bench->program, dims, 3, NULL));
}

static void overlap_agrees_with_listing_the_elements(void **state) {
    workbench *bench = *state;
    rng random = {3};
    bool in_a[SPAN], in_b[SPAN];
    for (int trial = 0; trial < 2000; trial++) {
        bir_operand first = random_access(bench, &random, (rng){trial}, in_a),
                    second = random_access(bench, &random, (rng){trial % 2 ? trial : ~trial}, in_b);
        footprint_cache cache = {.program = bench->program};
        footprint a = footprint_of(&cache, &first), b = footprint_of(&cache, &second);
        bool shared = false, covered = true;
        for (size_t i = 0; i < SPAN; i++) {
            shared |= in_a[i] && in_b[i];
            covered &= in_a[i] || !in_b[i];
        }
        assert_int_equal(footprints_overlap(&a, &b), shared);
        assert_true(covered || !footprint_covers(&a, &b));
        footprint_cache_free(&cache);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORKBENCH_TEST(parts_of_a_tile_are_independent),
        WORKBENCH_TEST(tiles_of_a_matrix_in_dram_are_independent),
        WORKBENCH_TEST(an_indexed_access_may_touch_anything),
        WORKBENCH_TEST(edges_grow_in_step_with_reads_of_many_writes),
        WORKBENCH_TEST(a_running_reduction_keeps_its_order),
        WORKBENCH_TEST(overlap_agrees_with_listing_the_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

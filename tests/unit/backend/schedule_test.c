/* The schedule keeps the busiest engine busy, and respects what must not move. */
#include "base/numeric.h"
#include "support/check.h"
#include "support/workbench.h"

enum { TRIPS = 200 };

static uint64_t busiest_ns(const workbench *bench) {
    uint64_t busy_ns[COST_TIMELINES] = {0}, most = 0;
    trn_error error;
    for (uint32_t at = 0; at < bench->program->instrs.count; at++) {
        cost_record cost;
        assert_ok(cost_of(bench->oracle, bench->program, at, &cost, &error));
        busy_ns[cost.timeline] += MAX(cost.issue_ns, cost.descriptor_ns);
        most = MAX(most, busy_ns[cost.timeline]);
    }
    return most;
}

static uint32_t apply(workbench *bench, const char *name, bir_opcode opcode, bir_func func,
                      uint32_t from) {
    uint32_t to = workbench_tile(bench, name, BIR_SBUF, 512);
    workbench_add(bench, opcode, (bir_attrs){.func = func}, bir_whole(bench->program, to),
                  bir_whole(bench->program, from));
    return to;
}

static uint32_t multiply(workbench *bench, const char *name, uint32_t data) {
    uint32_t product = workbench_tile(bench, name, BIR_PSUM, 512);
    workbench_matmul(bench, bir_whole(bench->program, product), data, 0);
    return product;
}

/* As in attention, each iteration leaves the tensor engine and comes back to it. */
static void two_matmul_loop(workbench *bench, uint16_t buffers) {
    bir_expr column = workbench_loop(bench, TRIPS, 512);
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512);
    workbench_load(bench, data, column);
    uint32_t weights =
        apply(bench, "weights", BIR_OP_ACTIVATION, BIR_FUNC_EXP, multiply(bench, "scores", data));
    workbench_store(bench,
                    apply(bench, "result", BIR_OP_TENSOR_COPY, 0, multiply(bench, "sum", weights)),
                    column);
    VEC_FOREACH (tile, &bench->program->tensors)
        tile->buffers = buffers;
}

/* By the model that the scheduler goes by. */
static void iterations_overlap_across_engines(void **state) {
    workbench *bench = *state;
    *bench->oracle = cost_scheduling_oracle(bench->oracle);
    two_matmul_loop(bench, 0);
    uint64_t latency_ns = workbench_time(bench);
    assert_in_range(latency_ns, busiest_ns(bench), busiest_ns(bench) * 105 / 100);
}

/* Six sites, each with more tiles in an iteration than there are banks, around a long softmax. The
 * first iteration skips the second of them. */
static void stages_of_a_loop_have_their_own_banks(void **state) {
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    enum { STEPS = 8 };
    workbench *bench = *state;
    bir_program *loops = bench->program;
    bir_expr column = workbench_loop(bench, 40, 512);
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512);
    workbench_load(bench, data, column);
    for (size_t site = 0; site < COUNT_OF(names); site++) {
        uint32_t next = workbench_tile(bench, names[site], BIR_SBUF, 512);
        bir_expr part = workbench_loop(bench, STEPS, 512 / STEPS);
        uint32_t product = multiply(bench, names[site], data);
        workbench_add(bench, BIR_OP_TENSOR_COPY, (bir_attrs){0},
                      workbench_part(bench, next, 0, 128, part, 512 / STEPS),
                      workbench_part(bench, product, 0, 128, 0, 512 / STEPS));
        for (size_t at = loops->instrs.count - 2; site == 1 && at < loops->instrs.count; at++)
            loops->instrs.items[at].predicate = bir_expr_with(loops, BIR_EXPR_ADD, column, -1);
        bir_end_block(loops);
        if (site == 1) /* so that the first is still needed */
            workbench_store(bench, data, bir_expr_with(loops, BIR_EXPR_ADD, column, 40 * 512));
        data = next;
        for (int i = 0; site == 2 && i < 4; i++)
            data = apply(bench, names[i], BIR_OP_RECIPROCAL, 0, data);
    }
    workbench_store(bench, data, column);
    uint64_t latency_ns = workbench_time(bench);
    assert_in_range(latency_ns, busiest_ns(bench), busiest_ns(bench) * 105 / 100);
}

/* The first site of the body is first met after the last. */
static void a_skipped_site_joins_the_one_that_fills_the_same_tile(void **state) {
    static const char *const names[] = {"before", "diagonal", "later", "last"};
    workbench *bench = *state;
    bir_program *loops = bench->program;
    bir_expr column = workbench_loop(bench, 40, 512);
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512), next = 0;
    workbench_load(bench, data, column);
    for (size_t site = 0; site < COUNT_OF(names); site++) {
        next = site == 1 ? next : workbench_tile(bench, names[site], BIR_SBUF, 512);
        bir_expr part =
            bir_expr_with(loops, BIR_EXPR_ADD, workbench_loop(bench, 8, 32), site % 2 * 256);
        uint32_t product = multiply(bench, names[site], data);
        uint32_t copy = workbench_add(bench, BIR_OP_TENSOR_COPY, (bir_attrs){0},
                                      workbench_part(bench, next, 0, 128, part, 32),
                                      workbench_part(bench, product, 0, 128, 0, 32));
        if (site == 0)
            loops->instrs.items[copy].predicate = bir_expr_with(loops, BIR_EXPR_ADD, column, -1);
        bir_end_block(loops);
        data = site == 0 ? data : next;
        for (int i = 0; site == 1 && i < 4; i++)
            data = apply(bench, names[i], BIR_OP_RECIPROCAL, 0, data);
    }
    workbench_store(bench, data, column);
    uint64_t latency_ns = workbench_time(bench);
    assert_in_range(latency_ns, busiest_ns(bench), busiest_ns(bench) * 105 / 100);
}

static void single_buffers_make_iterations_wait(void **state) {
    workbench *bench = *state;
    two_matmul_loop(bench, 1);
    uint64_t latency_ns = workbench_time(bench);
    assert_true(latency_ns > busiest_ns(bench) * 130 / 100);
}

static void copies_go_to_the_engine_with_less_to_do(void **state) {
    workbench *bench = *state;
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512);
    workbench_load(bench, data, 0);
    bir_expr column = workbench_loop(bench, TRIPS, 512);
    uint32_t slow = apply(bench, "slow", BIR_OP_RECIPROCAL, 0, data);
    workbench_store(bench, apply(bench, "copy", BIR_OP_TENSOR_COPY, 0, slow), column);
    workbench_time(bench);

    size_t on_scalar = 0;
    VEC_FOREACH (instr, &bench->program->instrs)
        on_scalar += instr->engine == ENGINE_ACTIVATION;
    assert_in_range(on_scalar, TRIPS * 95 / 100, TRIPS);
}

static void nothing_crosses_a_barrier(void **state) {
    workbench *bench = *state;
    bir_expr column = workbench_loop(bench, 10, 512);
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512);
    workbench_load(bench, data, column);
    workbench_store(bench, data, column);
    bir_add_instr(bench->program, (bir_instr){.opcode = BIR_OP_ALL_ENGINE_BARRIER}, NULL);
    workbench_time(bench);

    static const bir_opcode order[] = {BIR_OP_LOAD, BIR_OP_SAVE, BIR_OP_ALL_ENGINE_BARRIER};
    for (size_t at = 0; at < bench->program->instrs.count; at++)
        assert_int_equal(bench->program->instrs.items[at].opcode, order[at % 3]);
}

static void each_core_has_its_own_memory_and_timelines(void **state) {
    workbench *bench = *state;
    for (uint32_t core = 0; core < 2; core++) {
        if (core > 0) {
            bir_end_block(bench->program);
            bir_begin_function(bench->program, "sg0001", core);
        }
        uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 40000);
        bir_expr column = bir_expr_const(bench->program, core * 40000);
        workbench_load(bench, data, column);
        workbench_store(bench, data, column);
    }
    uint64_t latency_ns = workbench_time(bench);
    assert_int_equal(bench->program->instrs.count, 4);
    assert_int_equal(bench->program->instrs.items[2].block, 1);
    assert_true(latency_ns < busiest_ns(bench));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORKBENCH_TEST(iterations_overlap_across_engines),
        WORKBENCH_TEST(stages_of_a_loop_have_their_own_banks),
        WORKBENCH_TEST(a_skipped_site_joins_the_one_that_fills_the_same_tile),
        WORKBENCH_TEST(single_buffers_make_iterations_wait),
        WORKBENCH_TEST(copies_go_to_the_engine_with_less_to_do),
        WORKBENCH_TEST(nothing_crosses_a_barrier),
        WORKBENCH_TEST(each_core_has_its_own_memory_and_timelines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

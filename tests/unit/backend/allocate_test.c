/* Buffers, spills, and what cannot fit. */
#include "support/check.h"
#include "support/workbench.h"

enum { KIB = 1024 / sizeof(float) };

static size_t addresses_of(const workbench *bench, const char *name) {
    intern_table seen = {0};
    VEC_FOREACH (tile, &bench->program->tensors) {
        if (tile->allocated && !strcmp(bir_string(bench->program, tile->name), name))
            intern_add(&seen, &tile->address, sizeof tile->address);
    }
    size_t count = intern_count(&seen);
    intern_free(&seen);
    return count;
}

static void square(workbench *bench, uint32_t tile) {
    bir_operand whole = bir_whole(bench->program, tile);
    workbench_add(bench, BIR_OP_ACTIVATION, (bir_attrs){.func = BIR_FUNC_SQUARE}, whole, whole);
}

static void stream(workbench *bench, const char *name, int64_t elements, uint16_t buffers,
                   bir_expr column) {
    uint32_t tile = workbench_tile(bench, name, BIR_SBUF, elements);
    bench->program->tensors.items[tile].buffers = buffers;
    workbench_load(bench, tile, column);
    workbench_store(bench, tile, column);
}

/* Loads `count` tiles, works on each if asked, and stores them all. */
static void hold(workbench *bench, uint32_t count, uint32_t partitions, int64_t elements,
                 bool changes) {
    uint32_t first = (uint32_t)bench->program->tensors.count;
    for (uint32_t i = 0; i < count; i++) {
        workbench_tile(bench, "held", BIR_SBUF, elements);
        VEC_LAST(&bench->program->tensors).partitions = partitions;
        workbench_load(bench, first + i, 0);
        if (changes)
            square(bench, first + i);
    }
    for (uint32_t i = 0; i < count; i++)
        workbench_store(bench, first + i, bir_expr_const(bench->program, i * elements));
}

static void a_stated_buffer_count_is_kept_and_the_rest_share_the_room(void **state) {
    workbench *bench = *state;
    bir_expr column = workbench_loop(bench, 20, 50 * KIB);
    stream(bench, "single", 4 * KIB, 1, column);
    stream(bench, "triple", 4 * KIB, 3, column);
    stream(bench, "small", 1 * KIB, 0, column);
    stream(bench, "large", 50 * KIB, 0, column);
    workbench_time(bench);

    assert_int_equal(addresses_of(bench, "single"), 1);
    assert_int_equal(addresses_of(bench, "triple"), 3);
    assert_true(addresses_of(bench, "small") >= 4);
    assert_true(addresses_of(bench, "large") >= 2);
}

static void changed_tiles_are_stored_and_reloaded(void **state) {
    workbench *bench = *state;
    hold(bench, 16, 128, 16 * KIB, true);
    workbench_time(bench);

    size_t spills = workbench_count(bench, BIR_OP_SAVE) - 16;
    assert_in_range(spills, 3, 5);
    assert_int_equal(workbench_count(bench, BIR_OP_LOAD), 16 + spills);
}

static void unchanged_tiles_are_loaded_when_needed(void **state) {
    workbench *bench = *state;
    hold(bench, 16, 128, 16 * KIB, false);
    workbench_time(bench);
    assert_int_equal(bench->program->instrs.count, 2 * 16);
}

static void narrow_tiles_stack_before_any_spills(void **state) {
    workbench *bench = *state;
    hold(bench, 16, 20, 40 * KIB, true);
    workbench_time(bench);
    assert_int_equal(bench->program->instrs.count, 3 * 16);
}

static void hand_placed_tiles_stay_and_are_avoided(void **state) {
    workbench *bench = *state;
    uint32_t pinned = workbench_tile(bench, "pinned", BIR_SBUF, 100 * KIB);
    bench->program->tensors.items[pinned].allocated = true;
    bench->program->tensors.items[pinned].address = 4096;
    workbench_load(bench, pinned, 0);
    hold(bench, 3, 128, 30 * KIB, true);
    workbench_store(bench, pinned, 0);
    workbench_time(bench);

    VEC_FOREACH (tile, &bench->program->tensors) {
        if (tile->space == BIR_SBUF)
            assert_true(tile->pinned ? tile->address == 4096 : tile->address >= 104 << 10);
    }
}

static void hand_placed_banks_are_free_before_and_after(void **state) {
    workbench *bench = *state;
    bir_program *loops = bench->program;
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512);
    workbench_load(bench, data, 0);
    for (int i = -2; i < TARGET_PSUM_BANKS + 2; i++) {
        uint32_t sum = workbench_tile(bench, "sum", BIR_PSUM, 512);
        if (i >= 0 && i < TARGET_PSUM_BANKS) {
            loops->tensors.items[sum].allocated = true;
            loops->tensors.items[sum].bank = (uint8_t)i;
        }
        workbench_matmul(bench, bir_whole(loops, sum), data, 0);
        workbench_add(bench, BIR_OP_TENSOR_COPY, (bir_attrs){0}, bir_whole(loops, data),
                      bir_whole(loops, sum));
    }
    workbench_store(bench, data, 0);
    workbench_time(bench);
    assert_int_equal(workbench_count(bench, BIR_OP_TENSOR_COPY), TARGET_PSUM_BANKS + 4);
    assert_int_equal(workbench_count(bench, BIR_OP_TENSOR_TENSOR), 0);
}

static void a_tile_too_big_is_named(void **state) {
    workbench *bench = *state;
    trn_error error;
    stream(bench, "huge", 300 * KIB, 0, 0);
    assert_fails(workbench_run(bench, workbench_compile, &error),
                 "kernel.py:7: tile 'huge' is too big for SBUF");
}

static void operands_too_big_together_are_named(void **state) {
    workbench *bench = *state;
    trn_error error;
    uint32_t from = workbench_tile(bench, "from", BIR_SBUF, 120 * KIB);
    uint32_t to = workbench_tile(bench, "to", BIR_SBUF, 120 * KIB);
    workbench_load(bench, from, 0);
    workbench_add(bench, BIR_OP_TENSOR_COPY, (bir_attrs){0}, bir_whole(bench->program, to),
                  bir_whole(bench->program, from));
    workbench_store(bench, to, 0);
    assert_fails(workbench_run(bench, workbench_compile, &error), "does not fit in SBUF");
    assert_contains(error.message, "kernel.py:7: tile '");
}

/* Nine sums of `terms` matmuls each, taken in turn and all read at the end. */
static void nine_sums(workbench *bench, int terms) {
    uint32_t data = workbench_tile(bench, "data", BIR_SBUF, 512);
    workbench_load(bench, data, 0);
    for (int i = 0; i < 9; i++)
        workbench_tile(bench, "sum", BIR_PSUM, 512);
    for (int i = 0; i < 9 * terms; i++)
        workbench_matmul(bench, bir_whole(bench->program, data + 1 + i % 9), data, 0);
    for (uint32_t i = 0; i < 9; i++) {
        workbench_add(bench, BIR_OP_ACTIVATION, (bir_attrs){0}, bir_whole(bench->program, data),
                      bir_whole(bench->program, data + 1 + i));
        workbench_store(bench, data, 0);
    }
}

static void a_finished_sum_may_wait_in_sbuf(void **state) {
    workbench *bench = *state;
    nine_sums(bench, 1);
    workbench_time(bench);
    assert_int_equal(workbench_count(bench, BIR_OP_TENSOR_COPY), 2);
}

static void a_ninth_open_sum_is_added_up_in_sbuf(void **state) {
    workbench *bench = *state;
    nine_sums(bench, 3);
    workbench_time(bench);
    /* Two make way, since their partial sums need a bank too. */
    assert_int_equal(workbench_count(bench, BIR_OP_TENSOR_TENSOR), 2 * 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORKBENCH_TEST(a_stated_buffer_count_is_kept_and_the_rest_share_the_room),
        WORKBENCH_TEST(changed_tiles_are_stored_and_reloaded),
        WORKBENCH_TEST(unchanged_tiles_are_loaded_when_needed),
        WORKBENCH_TEST(narrow_tiles_stack_before_any_spills),
        WORKBENCH_TEST(hand_placed_tiles_stay_and_are_avoided),
        WORKBENCH_TEST(hand_placed_banks_are_free_before_and_after),
        WORKBENCH_TEST(a_tile_too_big_is_named),
        WORKBENCH_TEST(operands_too_big_together_are_named),
        WORKBENCH_TEST(a_finished_sum_may_wait_in_sbuf),
        WORKBENCH_TEST(a_ninth_open_sum_is_added_up_in_sbuf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

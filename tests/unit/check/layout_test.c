/* Sets of a large tensor, which is cut into rows and pages, against a plain array of its bytes. */
#include "base/rng.h"
#include "bir/build.h"
#include "bir/region.h"
#include "check/bytes/layout.h"
#include "support/check.h"

#include <string.h>

enum { BYTES = 1 << 15, SEEDS = 20, ACCESSES = 60 };

static bir_operand random_access(bir_program *program, rng *random) {
    static const int64_t steps[] = {1, 2, 7, 24, 24, 24, 48, 1000, -1, -24};
    for (;;) {
        bir_dim dims[3];
        for (size_t d = 0; d < 3; d++)
            dims[d] = (bir_dim){.step = steps[rng_below(random, 10)],
                                .count = 1 + (int64_t)rng_below(random, d ? 8 : 400)};
        bir_operand access = bir_access(program, 0, (int64_t)rng_below(random, BYTES),
                                        bir_add_pattern(program, dims, 3, NULL));
        bir_region region;
        if (bir_locate(program, &access, &region))
            return access;
    }
}

static int64_t byte_of(const bir_pattern *pattern, int64_t offset, int64_t row, int64_t column) {
    const bir_dim *dims = pattern->dims;
    return offset + row * dims[0].step + column / dims[2].count * dims[1].step +
           column % dims[2].count * dims[2].step;
}

static void assert_finds(byte_layout *layout, const byte_set *set, const bir_operand *access,
                         const bool *held) {
    const bir_pattern *pattern = bir_pattern_of(layout->program, access);
    span_list bytes = {0}, common = {0};
    element_mask mask = {0};
    bool found[400][64] = {0};
    layout_access_bytes(layout, access, NULL, &bytes);
    byte_set_intersect(&layout->budget, set, &bytes, &common);
    layout_find_elements(layout, access, &common, &mask);
    VEC_FOREACH (part, &mask) {
        for (int64_t row = part->row; row < part->row_end; row++)
            memset(&found[row][part->column], true, (size_t)(part->column_end - part->column));
    }
    for (int64_t row = 0; row < pattern->partitions; row++) {
        for (int64_t column = 0; column < pattern->elements; column++)
            assert_int_equal(found[row][column],
                             held[byte_of(pattern, access->offset, row, column)]);
    }
    layout_access_bytes(layout, access, &mask, &bytes);
    assert_true(spans_equal(&bytes, &common));
    VEC_FREE(&bytes);
    VEC_FREE(&common);
    VEC_FREE(&mask);
}

/* Returns how many pages the set grew to. */
static size_t check_seed(uint64_t seed) {
    rng random = {seed};
    bir_program *program = bir_program_new(target_default());
    bir_begin_function(program, "main", 0);
    bir_add_dram(program, "t", BIR_UINT8, (int64_t[]){BYTES}, 1);
    for (size_t i = 0; i < ACCESSES; i++)
        bir_add_instr(program, (bir_instr){.in_count = 1},
                      (bir_operand[]){random_access(program, &random)});
    byte_layout layout;
    byte_set set = {0};
    span_list bytes = {0};
    bool held[BYTES] = {0};
    assert_true(layout_open(&layout, program));
    VEC_FOREACH (access, &program->operands) {
        const bir_pattern *pattern = bir_pattern_of(program, access);
        bool adds = rng_below(&random, 3);
        assert_finds(&layout, &set, access, held);
        layout_access_bytes(&layout, access, NULL, &bytes);
        (adds ? byte_set_add : byte_set_remove)(&layout.budget, &set, &bytes);
        for (int64_t i = 0; i < pattern->partitions * pattern->elements; i++)
            held[byte_of(pattern, access->offset, i / pattern->elements, i % pattern->elements)] =
                adds;
    }
    uint64_t size = 0;
    for (size_t i = 0; i < BYTES; i++)
        size += held[i];
    assert_int_equal(byte_set_size(&set), size);
    size_t pages = set.pages.count;
    byte_set_free(&set);
    VEC_FREE(&bytes);
    layout_close(&layout);
    bir_program_free(program);
    return pages;
}

static void sets_hold_the_bytes_of_their_accesses(void **state) {
    (void)state;
    size_t pages = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        pages += check_seed(seed);
    assert_true(pages > (size_t)2 * SEEDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sets_hold_the_bytes_of_their_accesses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

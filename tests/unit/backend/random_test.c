/* Random programs must verify once compiled, and compute, in any order that their edges allow, what
 * they compute as written. TRNTUNE_TEST_SEEDS asks for more of them. */
#include "backend/backend.h"
#include "base/rng.h"
#include "bir/interpret.h"
#include "bir/verify.h"
#include "cost/oracle.h"
#include "support/check.h"
#include "support/random_loops.h"
#include "support/workbench.h"

#include <math.h>

static npy_array random_input(void) {
    static const int64_t shape[] = {RANDOM_LOOPS_ROWS, RANDOM_LOOPS_COLUMNS};
    trn_error error;
    npy_array input;
    rng random = {1};
    assert_ok(npy_new(&input, 'f', sizeof(float), shape, 2, &error));
    for (size_t i = 0; i < input.count; i++)
        ((float *)input.data)[i] = (float)(rng_unit(&random) - 0.5);
    return input;
}

static void assert_same(const bir_results *expected, const bir_results *actual, uint64_t seed) {
    assert_int_equal(expected->count, actual->count);
    for (size_t i = 0; i < expected->count && i < actual->count; i++) {
        const float *want = expected->items[i].array.data, *got = actual->items[i].array.data;
        for (size_t at = 0; at < expected->items[i].array.count; at++) {
            if (!(fabsf(want[at] - got[at]) <= 1e-3F * (1 + fabsf(want[at]))))
                fail_msg("seed %d, result %zu[%zu]: %g, not %g", (int)seed, i, at, got[at],
                         want[at]);
        }
    }
}

/* Returns how many transfers were added for spills. */
static size_t check_seed(const target *chip, const npy_array *input, uint64_t seed) {
    trn_error error;
    cost_oracle *oracle = cost_oracle_open(NULL, chip, &error);
    backend_context context = {.oracle = oracle};
    bir_program *plain = random_loops(chip, seed, true),
                *compiled = random_loops(chip, seed, false);
    bir_results expected = {0}, actual = {0};
    bir_run in_order = {.inputs = input, .input_count = 1, .in_order = true};
    bir_run shuffled = {.inputs = input, .input_count = 1, .seed = seed};
    assert_ok(oracle && workbench_unroll(&plain, &context, &error));
    assert_ok(bir_interpret(plain, &in_order, &expected, &error));
    if (!workbench_compile(&compiled, &context, &error) || !bir_verify(compiled, &error) ||
        !bir_interpret(compiled, &shuffled, &actual, &error))
        fail_msg("seed %d: %s", (int)seed, error.message);
    assert_same(&expected, &actual, seed);

    size_t spills = 0;
    VEC_FOREACH (instr, &compiled->instrs)
        spills += bir_attrs_of(compiled, instr)->is_spill && bir_class_of(instr) == BIR_IS_DMA;
    bir_results_free(&expected);
    bir_results_free(&actual);
    bir_program_free(plain);
    bir_program_free(compiled);
    cost_oracle_close(oracle);
    return spills;
}

static size_t check_seeds(const char *chip_name, uint32_t tile_bytes, uint64_t first_seed) {
    const char *asked = getenv("TRNTUNE_TEST_SEEDS");
    uint64_t count = asked ? strtoull(asked, NULL, 10) : 40;
    target chip = *target_find(chip_name);
    npy_array input = random_input();
    size_t spills = 0;
    if (tile_bytes)
        chip.sbuf_partition_bytes = tile_bytes + (16 << 10);
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++)
        spills += check_seed(&chip, &input, seed);
    npy_free(&input);
    return spills;
}

static void programs_that_fit_keep_their_values(void **state) {
    (void)state;
    assert_int_equal(check_seeds("trn2", 0, 0), 0);
}

static void programs_that_reuse_memory_keep_their_values(void **state) {
    (void)state;
    assert_true(check_seeds("trn1", 10 << 10, 1000000) > 0);
}

static void programs_that_barely_run_keep_their_values(void **state) {
    (void)state;
    assert_true(check_seeds("trn3", 4 << 10, 2000000) > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_that_fit_keep_their_values),
        cmocka_unit_test(programs_that_reuse_memory_keep_their_values),
        cmocka_unit_test(programs_that_barely_run_keep_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

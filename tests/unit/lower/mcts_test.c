/* The layout search's tree search, on costs whose best is known. */
#include "lower/plan/mcts.h"
#include "support/check.h"

enum { DEPTH = 6 };

static const uint8_t widths[DEPTH] = {2, 2, 3, 3, 4, 2};

/* Arrays go in pairs, and pay for a transpose where their orders differ. Order 1 is the cheaper,
 * but from order 0 no single change gains. */
static double paired_cost(void *context, const uint8_t *choices) {
    (void)context;
    double cost = 0;
    for (int i = 0; i < DEPTH; i++) {
        assert_in_range(choices[i], 0, widths[i] - 1);
        cost += (choices[i] == 1 ? 8 : 10) + (choices[i] != choices[i ^ 1] ? 3 : 0);
    }
    return cost;
}

static double improve(uint8_t *choices) {
    scratch_arena memory = {.guard = &(error_guard){0}};
    mcts_problem problem = {.depth = DEPTH, .widths = widths, .cost = paired_cost};
    double saved = mcts_improve(&problem, choices, &memory);
    scratch_free(&memory);
    return saved;
}

static void it_finds_changes_that_gain_only_together(void **state) {
    (void)state;
    uint8_t choices[DEPTH] = {0};
    assert_float_equal(improve(choices), 20, 1e-4);
    assert_memory_equal(choices, "\1\1\1\1\1\1", DEPTH);
}

static void it_keeps_the_best(void **state) {
    (void)state;
    uint8_t choices[DEPTH] = {1, 1, 1, 1, 1, 1};
    assert_float_equal(improve(choices), 0, 1e-4);
    assert_memory_equal(choices, "\1\1\1\1\1\1", DEPTH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_changes_that_gain_only_together),
        cmocka_unit_test(it_keeps_the_best),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Random sequences of rewrites never change the values of random kernels: not by a bit, unless a
 * rewrite says that it rounds otherwise. */
#include "backend/backend.h"
#include "base/rng.h"
#include "bir/interpret.h"
#include "loop/edit.h"
#include "loop/normal/normal.h"
#include "loop/rewrites.h"
#include "loop/unroll.h"
#include "support/check.h"
#include "support/random_kernels.h"

#include <math.h>

enum { MOST_REWRITES = 64, STEPS = 8, TRIES = 6 };

typedef struct tally {
    rng random;
    size_t made[MOST_REWRITES];
    loop_accuracy accuracy;
    buffer steps;
} tally;

/* Half of the requests are those that a search would try, and half have small random numbers. */
static loop_request any_request(loop_tree *tree, const loop_rewrite *rewrite, rng *random) {
    loop_request chosen = {0};
    uint64_t seen = 0;
    bool is_offered = rng_below(random, 2);
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        loop_choices choices =
            is_offered ? loop_choices_at(tree, rewrite, node) : (loop_choices){0};
        loop_request at = {node, 1 + (int64_t)rng_below(random, 4), (int)rng_below(random, 3)};
        if (!is_offered && !loop_obstacle(tree, rewrite, at))
            loop_offer(&choices, at);
        for (int i = 0; i < choices.count; i++)
            chosen = rng_below(random, ++seen) == 0 ? choices.items[i] : chosen;
    }
    return chosen;
}

static void rewrite_at_random(loop_tree *tree, void *context) {
    tally *t = context;
    size_t count = 1;
    while (loop_rewrites[count])
        count++;
    for (int try = 0; try < TRIES; try++) {
        size_t which = rng_below(&t->random, count);
        const loop_rewrite *rewrite = loop_rewrites[which];
        loop_request at = rewrite ? any_request(tree, rewrite, &t->random) : (loop_request){0};
        if (!at.node)
            continue;
        buffer advice = {0};
        if (rewrite->describe) {
            rewrite->describe(tree, at, &advice);
            assert_true(advice.size > 0);
        }
        buffer_free(&advice);
        buffer_format(&t->steps, " %s:%d/%d", rewrite->name, (int)at.factor, at.variant);
        rewrite->apply(tree, at);
        loop_settle(tree);
        t->accuracy = MAX(t->accuracy, tree->accuracy);
        t->made[which]++;
        return;
    }
}

static void enter(loop_tree *tree, void *context) {
    (void)context;
    assert_null(loop_enter_obstacle(tree));
    loop_enter(tree);
}

static void leave(loop_tree *tree, void *context) {
    (void)context;
    loop_leave(tree);
}

static bir_results values_of(const bir_program *loops, const npy_array *input) {
    trn_error error;
    bir_results results = {0};
    bir_program *program = bir_program_clone(loops);
    bir_run run = {.inputs = input, .input_count = 1, .in_order = true, .threads = 1};
    assert_ok(loop_unroll(&program, &error));
    assert_ok(backend_accumulate(&program, NULL, &error));
    assert_ok(bir_interpret(program, &run, &results, &error));
    bir_program_free(program);
    return results;
}

/* What an edge tile leaves unwritten is NaN in both. */
static bool agree(const bir_results *expected, const bir_results *actual, loop_accuracy accuracy) {
    static const double allowed[] = {
        [LOOP_EXACT] = 0, [LOOP_ROUNDS_OTHERWISE] = 1e-4, [LOOP_NARROWER] = 3e-2};
    for (size_t r = 0; r < expected->count; r++) {
        const float *x = expected->items[r].array.data, *y = actual->items[r].array.data;
        for (size_t i = 0; i < expected->items[r].array.count; i++) {
            if (x[i] != y[i] && !(isnan(x[i]) && isnan(y[i])) &&
                !(fabsf(x[i] - y[i]) <= allowed[accuracy] * (1 + fabsf(x[i]))))
                return false;
        }
    }
    return expected->count == actual->count;
}

static void require_values(const bir_program *program, const bir_results *expected,
                           const npy_array *input, const tally *t, uint64_t seed) {
    bir_results actual = values_of(program, input);
    if (!agree(expected, &actual, t->accuracy))
        fail_msg("seed %d: the values changed after%s", (int)seed, buffer_text(&t->steps));
    bir_results_free(&actual);
}

static void rewrites_keep_the_values(void **state) {
    (void)state;
    trn_error error;
    npy_array input;
    tally t = {.random = {1}};
    int64_t shape[] = {RANDOM_KERNEL_ROWS, RANDOM_KERNEL_COLUMNS};
    assert_ok(npy_new(&input, 'f', sizeof(float), shape, 2, &error));
    for (size_t i = 0; i < input.count; i++)
        ((float *)input.data)[i] = (float)(2 * rng_unit(&t.random) - 1);
    for (uint64_t seed = 0; seed < test_seed_count(400); seed++) {
        bir_program *program = random_kernel(seed);
        bir_results expected = values_of(program, &input);
        t.random = (rng){seed};
        t.accuracy = LOOP_EXACT;
        buffer_clear(&t.steps);
        assert_ok(loop_edit(program, enter, NULL, &error));
        for (int step = 1; step <= STEPS; step++) {
            assert_ok(loop_edit(program, rewrite_at_random, &t, &error));
            if (step == STEPS / 2)
                require_values(program, &expected, &input, &t, seed);
        }
        assert_ok(loop_edit(program, leave, NULL, &error));
        require_values(program, &expected, &input, &t, seed);
        bir_results_free(&expected);
        bir_program_free(program);
    }
    npy_free(&input);
    buffer_free(&t.steps);
    for (size_t i = 0; loop_rewrites[i]; i++) {
        if (t.made[i] == 0)
            fail_msg("%s was never made", loop_rewrites[i]->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rewrites_keep_the_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The index algebra, on examples, and on random expressions against trying every iteration. */
#include "base/rng.h"
#include "bir/build.h"
#include "loop/bounds.h"
#include "loop/expressions.h"
#include "loop/range.h"
#include "loop/simplify.h"
#include "loop/solve.h"
#include "support/check.h"

enum { DEPTH = 3 };

/* Loops inside one another: block n is the body of the n-th, from 1. */
typedef struct nest {
    bir_program *program;
    scratch_arena memory;
    const linear_scope *scope;
    uint32_t depth;
    rng random;
    bool is_plain; /* fixed ranges that start at a multiple of their step, and divisors that are
                      constants */
} nest;

static nest open_nest(uint64_t seed) {
    static error_guard never;
    nest n = {.program = bir_program_new(NULL), .memory.guard = &never, .random = {seed}};
    bir_begin_function(n.program, "f", 0);
    return n;
}

static void close_nest(nest *n) {
    bir_program_free(n->program);
    scratch_free(&n->memory);
}

static bir_expr add_loop(nest *n, bir_expr lower, bir_expr upper, int64_t step) {
    bir_expr index = bir_begin_loop(n->program, "i", lower, upper, step, 0);
    n->scope = linear_enter(&n->memory, n->program, n->scope, ++n->depth);
    return index;
}

static const linear *add_index(nest *n, int64_t trips) {
    add_loop(n, 0, bir_expr_const(n->program, trips), 1);
    return n->scope->index;
}

static void trip_counts_are_pythons(void **state) {
    (void)state;
    assert_int_equal(loop_trip_count(0, 10, 3), 4);
    assert_int_equal(loop_trip_count(10, 0, -5), 2);
    assert_int_equal(loop_trip_count(3, 3, 1), 0);
    assert_int_equal(loop_trip_count(0, 10, -1), 0);
    assert_true(loop_trip_count(INT64_MIN, INT64_MAX, 1) == UINT64_MAX);
}

static void an_expression_tells_its_loops(void **state) {
    (void)state;
    nest n = open_nest(0);
    bir_expr four = bir_expr_const(n.program, 4), i = add_loop(&n, 0, four, 1);
    add_loop(&n, 0, four, 1);
    bir_expr sum = bir_expr_binary(n.program, BIR_EXPR_MIN, i, add_loop(&n, 0, four, 1));
    assert_int_equal(loop_innermost_read(n.program, sum), 3);
    assert_int_equal(loop_innermost_read(n.program, four), BIR_NONE);
    assert_true(loop_is_read(n.program, sum, 1));
    assert_false(loop_varies(n.program, sum, 2));
    sum = bir_expr_binary(n.program, BIR_EXPR_ADD, sum, bir_expr_runtime(n.program));
    assert_true(loop_varies(n.program, sum, 2));
    close_nest(&n);
}

static void an_edge_tile_ends_at_the_edge_however_long_the_loop(void **state) {
    (void)state;
    nest n = open_nest(0);
    scratch_arena *m = &n.memory;
    int64_t total = 1000000000044;
    const linear *start = linear_times(m, add_index(&n, ceil_div(total, 128)), 128);
    const linear *size =
        linear_min(m, linear_constant(m, 128), linear_add(m, linear_constant(m, total), start, -1));
    assert_int_equal(linear_greatest(m, linear_add(m, start, size, 1)), total);
    assert_int_equal(linear_least(m, size), 44);
    close_nest(&n);
}

static void a_quotient_and_its_remainder_join_again(void **state) {
    (void)state;
    nest n = open_nest(0);
    scratch_arena *m = &n.memory;
    const linear *k = add_index(&n, 24);
    const linear *row = linear_times(m, linear_floor_div(m, k, 6), 6 * 128);
    const linear *offset = linear_add(m, row, linear_mod(m, k, 6), 128);
    assert_true(linear_equal(linear_simplify(m, offset), linear_times(m, k, 128)));
    close_nest(&n);
}

static void unknown_values_do_not_cancel(void **state) {
    (void)state;
    nest n = open_nest(0);
    scratch_arena *m = &n.memory;
    const linear *gap = linear_add(m, linear_unknown(m), linear_unknown(m), -1);
    assert_false(linear_is_at_most(m, gap, 0));
    assert_true(linear_may_be_zero(m, linear_plus(m, gap, 5)));
    close_nest(&n);
}

static int64_t pick(nest *n, int64_t least, int64_t most) {
    return least + (int64_t)rng_below(&n->random, (uint64_t)(most - least + 1));
}

static bir_expr random_expr(nest *n, int size, bool may_overflow) {
    static const int64_t huge[] = {INT64_MIN, INT64_MAX, INT64_C(1) << 62, -(INT64_C(1) << 33)};
    if (size <= 1 && n->depth > 0 && pick(n, 0, 3))
        return bir_expr_index(n->program, (uint32_t)pick(n, 1, n->depth));
    if (size <= 1)
        return bir_expr_const(n->program,
                              may_overflow && pick(n, 0, 1) ? huge[pick(n, 0, 3)] : pick(n, -9, 9));
    bir_expr_op op =
        pick(n, 0, 2) ? (bir_expr_op)pick(n, BIR_EXPR_ADD, BIR_EXPR_MAX) : BIR_EXPR_ADD;
    bool by_constant = op >= BIR_EXPR_MUL && op <= BIR_EXPR_MOD &&
                       (pick(n, 0, 5) || (n->is_plain && op != BIR_EXPR_MUL));
    bir_expr left = random_expr(n, by_constant ? size - 1 : size / 2, may_overflow);
    if (by_constant)
        return bir_expr_with(n->program, op, left, pick(n, op == BIR_EXPR_MUL ? -7 : 2, 7));
    return bir_expr_binary(n->program, op, left, random_expr(n, size - size / 2, may_overflow));
}

static void add_random_loops(nest *n) {
    for (int depth = 0; depth < DEPTH; depth++) {
        int64_t step = pick(n, 1, 3) * (pick(n, 0, 3) ? 1 : -1);
        bir_expr lower = n->is_plain ? bir_expr_const(n->program, pick(n, -4, 4) * step)
                                     : random_expr(n, (int)pick(n, 1, 2), false);
        bir_expr length = bir_expr_const(n->program, pick(n, 1, 7));
        if (!n->is_plain && pick(n, 0, 1))
            length = bir_expr_binary(n->program, BIR_EXPR_MIN, length, random_expr(n, 3, false));
        length = bir_expr_with(n->program, BIR_EXPR_MUL, length, step > 0 ? 1 : -1);
        add_loop(n, lower, bir_expr_binary(n->program, BIR_EXPR_ADD, lower, length), step);
    }
}

typedef struct sweep {
    bir_expr written, imported, simplified;
    int64_t indices[DEPTH + 1];
    int64_t least, greatest;
    bool is_zero;
} sweep;

static void try_iterations(const nest *n, sweep *s, uint32_t loop) {
    const bir_program *program = n->program;
    if (loop > DEPTH) {
        int64_t value = bir_expr_evaluate(program, s->written, s->indices);
        assert_int_equal(bir_expr_evaluate(program, s->imported, s->indices), value);
        assert_int_equal(bir_expr_evaluate(program, s->simplified, s->indices), value);
        s->least = MIN(s->least, value);
        s->greatest = MAX(s->greatest, value);
        s->is_zero |= value == 0;
        return;
    }
    const bir_block *body = &program->blocks.items[loop];
    int64_t lower = bir_expr_evaluate(program, body->lower, s->indices);
    int64_t upper = bir_expr_evaluate(program, body->upper, s->indices);
    for (uint64_t trip = 0; trip < loop_trip_count(lower, upper, body->step); trip++) {
        s->indices[loop] = lower + (int64_t)trip * body->step;
        try_iterations(n, s, loop + 1);
    }
}

/* Returns whether the bounds and the equation came out exact. They must always be safe. */
static bool check_seed(uint64_t seed, bool is_plain, bool may_overflow) {
    nest n = open_nest(seed);
    n.is_plain = is_plain;
    add_random_loops(&n);
    sweep s = {.least = INT64_MAX, .greatest = INT64_MIN};
    s.written = random_expr(&n, (int)pick(&n, 2, 10), may_overflow);
    const linear *x = linear_import(&n.memory, n.program, n.scope, s.written);
    s.imported = linear_export(n.program, x, true);
    s.simplified = linear_export(n.program, linear_simplify(&n.memory, x), true);
    try_iterations(&n, &s, 1);

    int64_t least = linear_least(&n.memory, x), greatest = linear_greatest(&n.memory, x);
    bool may_be_zero = linear_may_be_zero(&n.memory, x);
    if (least > s.least || greatest < s.greatest || x->low > s.least || x->high < s.greatest ||
        (s.is_zero && !may_be_zero))
        fail_msg("seed %d: a value lies outside what the algebra allows", (int)seed);
    if (s.least <= s.greatest && s.least > INT64_MIN && s.greatest < INT64_MAX) {
        assert_false(linear_is_at_most(&n.memory, x, s.greatest - 1));
        assert_false(linear_is_at_least(&n.memory, x, s.least + 1));
    }
    close_nest(&n);
    return least == s.least && greatest == s.greatest && may_be_zero == s.is_zero;
}

static void fixed_loops_give_exact_answers(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < test_seed_count(3000); seed++) {
        if (!check_seed(seed, true, false))
            fail_msg("seed %d: an answer is safe but not exact", (int)seed);
    }
}

static void loops_that_depend_on_each_other_give_safe_answers(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < test_seed_count(3000); seed++)
        check_seed(seed, false, false);
}

static void overflow_wraps_and_gives_safe_answers(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < test_seed_count(3000); seed++)
        check_seed(seed, seed % 2, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trip_counts_are_pythons),
        cmocka_unit_test(an_expression_tells_its_loops),
        cmocka_unit_test(an_edge_tile_ends_at_the_edge_however_long_the_loop),
        cmocka_unit_test(a_quotient_and_its_remainder_join_again),
        cmocka_unit_test(unknown_values_do_not_cancel),
        cmocka_unit_test(fixed_loops_give_exact_answers),
        cmocka_unit_test(loops_that_depend_on_each_other_give_safe_answers),
        cmocka_unit_test(overflow_wraps_and_gives_safe_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

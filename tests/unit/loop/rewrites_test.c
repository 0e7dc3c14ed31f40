/* The editor, the dependence test and the rewrites, on small programs. tests/golden/rewrites shows
 * a program before and after each legacy rewrite, and tests/rewrites does so for the others. */
#include "bir/print.h"
#include "loop/dependence.h"
#include "loop/edit.h"
#include "loop/rewrites.h"
#include "support/check.h"
#include "support/workbench.h"

#include <stdio.h>

static bir_expr plus(workbench *bench, bir_expr left, bir_expr right) {
    return bir_expr_binary(bench->program, BIR_EXPR_ADD, left, right);
}

/* output[to] = from[at], through a tile of 8 columns. */
static void add_copy(workbench *bench, uint32_t from, bir_expr at, bir_expr to) {
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 8);
    workbench_add(bench, BIR_OP_LOAD, (bir_attrs){0}, bir_whole(bench->program, tile),
                  workbench_part(bench, from, 0, TARGET_PARTITIONS, at, 8));
    workbench_store(bench, tile, to);
}

static void one_invariant_load(workbench *bench) {
    add_copy(bench, bench->input, 0, workbench_loop(bench, 4, 8));
}

static void loads_side_by_side(workbench *bench) {
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 32);
    bir_expr column = workbench_loop(bench, 4, 8);
    workbench_add(bench, BIR_OP_LOAD, (bir_attrs){0},
                  workbench_part(bench, tile, 0, TARGET_PARTITIONS, column, 8),
                  workbench_part(bench, bench->input, 0, TARGET_PARTITIONS, column, 8));
}

/* Each trip takes the reciprocals of 8 columns, and puts them `shift` columns further on. */
static void add_reciprocals(workbench *bench, int64_t shift) {
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 64);
    bir_expr column = workbench_loop(bench, 4, 8);
    bir_expr shifted = bir_expr_with(bench->program, BIR_EXPR_ADD, column, shift);
    workbench_add(bench, BIR_OP_RECIPROCAL, (bir_attrs){0},
                  workbench_part(bench, tile, 0, TARGET_PARTITIONS, shifted, 8),
                  workbench_part(bench, tile, 0, TARGET_PARTITIONS, column, 8));
}

static void short_reciprocals(workbench *bench) {
    add_reciprocals(bench, 0);
}

static void ten_copies(workbench *bench) {
    bir_expr column = workbench_loop(bench, 10, 8);
    add_copy(bench, bench->input, column, column);
}

/* The second loop reads what the first wrote `shift` columns further on. */
static void two_loops_shifted(workbench *bench, int64_t shift) {
    ten_copies(bench);
    bir_end_block(bench->program);
    bir_expr column = workbench_loop(bench, 10, 8);
    add_copy(bench, bench->output, bir_expr_with(bench->program, BIR_EXPR_ADD, column, shift),
             bir_expr_with(bench->program, BIR_EXPR_ADD, column, 1000));
}

static loop_node *first_loop(loop_tree *tree) {
    LOOP_FOREACH (node, &tree->root) {
        if (loop_is_counted(node))
            return node;
    }
    abort();
}

typedef struct attempt {
    const loop_rewrite *rewrite;
    const char *obstacle;
} attempt;

static void try_rewrite(loop_tree *tree, void *context) {
    attempt *made = context;
    loop_request at = {first_loop(tree), .factor = 4};
    if (made->rewrite == &loop_interchange)
        at.node = at.node->first;
    if (!(made->obstacle = loop_obstacle(tree, made->rewrite, at)))
        made->rewrite->apply(tree, at);
}

static void finish(workbench *bench) {
    while (bench->program->open_block != BIR_NONE)
        bir_end_block(bench->program);
}

static void edit(workbench *bench, loop_editor *editor, void *context) {
    trn_error error;
    finish(bench);
    assert_ok(loop_edit(bench->program, editor, context, &error));
}

/* Returns the obstacle, or "". */
static const char *rewrite_first_loop(workbench *bench, const loop_rewrite *rewrite) {
    attempt made = {.rewrite = rewrite};
    edit(bench, try_rewrite, &made);
    return made.obstacle ? made.obstacle : "";
}

static void the_legacy_rewrites_match_their_golden_files(void **state) {
    static const struct {
        const loop_rewrite *rewrite;
        void (*build)(workbench *bench);
    } examples[] = {
        {&loop_hoist, one_invariant_load},
        {&loop_coalesce, loads_side_by_side},
        {&loop_vectorize, short_reciprocals},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_ptr_equal(examples[i].rewrite, loop_rewrites[i]);
        workbench_open(state);
        workbench *bench = *state;
        buffer text = {0};
        examples[i].build(bench);
        finish(bench);
        bir_print_program(&text, bench->program);
        assert_string_equal(rewrite_first_loop(bench, examples[i].rewrite), "");
        buffer_format(&text, "\n== after %s\n", examples[i].rewrite->name);
        bir_print_program(&text, bench->program);
        char name[64];
        snprintf(name, sizeof name, "rewrites/%s.txt", examples[i].rewrite->name);
        assert_golden(name, buffer_text(&text));
        buffer_free(&text);
        workbench_close(state);
    }
}

static void loops_are_not_fused_over_a_read_of_a_later_tile(void **state) {
    two_loops_shifted(*state, 1);
    assert_contains(rewrite_first_loop(*state, &loop_fuse), "depends on later iterations");
}

static void loops_are_fused_over_a_read_of_an_earlier_tile(void **state) {
    two_loops_shifted(*state, -8);
    assert_string_equal(rewrite_first_loop(*state, &loop_fuse), "");
}

static void trips_that_read_one_another_are_not_vectorized(void **state) {
    add_reciprocals(*state, 8);
    assert_contains(rewrite_first_loop(*state, &loop_vectorize), "depend on one another");
}

static void a_diagonal_dependence_forbids_an_interchange(void **state) {
    workbench *bench = *state;
    bir_expr row = workbench_loop(bench, 3, 64);
    bir_expr at = plus(bench, row, workbench_loop(bench, 4, 8));
    add_copy(bench, bench->output, bir_expr_with(bench->program, BIR_EXPR_ADD, at, 8),
             bir_expr_with(bench->program, BIR_EXPR_ADD, at, 64));
    assert_contains(rewrite_first_loop(bench, &loop_interchange), "would run before");
}

static void an_order_by_hand_is_kept_and_stops_rewrites(void **state) {
    workbench *bench = *state;
    one_invariant_load(bench);
    bir_add_edge(bench->program, 2, BIR_EDGE_ORDERED);
    assert_contains(rewrite_first_loop(bench, &loop_hoist), "by hand");
    const bir_instr *store = &VEC_LAST(&bench->program->instrs);
    assert_int_equal(store->edge_count, 1);
    assert_int_equal(bir_edges(bench->program, store)->producer, 2);
}

static void move_out_of_loop(loop_tree *tree, void *context) {
    (void)context;
    loop_move_before(first_loop(tree)->last, first_loop(tree));
}

static void an_index_may_not_leave_its_loop(void **state) {
    workbench *bench = *state;
    trn_error error;
    ten_copies(bench);
    finish(bench);
    assert_fails(loop_edit(bench->program, move_out_of_loop, NULL, &error), "outside its loop");
}

static void find_carried(loop_tree *tree, void *carries) {
    loop_node *loop = first_loop(tree);
    *(bool *)carries =
        loop_may_depend(tree, loop, loop, &(loop_relation){loop, loop, LOOP_EARLIER}, 1);
}

static bool carries_dependence(workbench *bench) {
    bool carries = false;
    edit(bench, find_carried, &carries);
    return carries;
}

static void a_tile_of_each_iteration_carries_nothing(void **state) {
    ten_copies(*state);
    assert_false(carries_dependence(*state));
}

static void a_tile_from_outside_carries_a_dependence(void **state) {
    workbench *bench = *state;
    uint32_t tile = workbench_tile(bench, "x", BIR_SBUF, 8);
    workbench_load(bench, tile, workbench_loop(bench, 10, 8));
    assert_true(carries_dependence(bench));
}

/* Were the last tile a full one, it would run on into the next row's first. */
static void an_edge_tile_stays_in_its_row(void **state) {
    workbench *bench = *state;
    bir_program *program = bench->program;
    enum { WIDTH = 100044 };
    bir_expr start = workbench_loop(bench, ceil_div(WIDTH, 128), 128);
    bir_expr rest = bir_expr_with(program, BIR_EXPR_ADD,
                                  bir_expr_with(program, BIR_EXPR_MUL, start, -1), WIDTH);
    bir_dim dims[] = {
        {.step = WIDTH, .count = 128},
        {.step = 1, .count = 128, .count_expr = bir_expr_with(program, BIR_EXPR_MIN, rest, 128)}};
    uint32_t pattern = bir_add_pattern(program, dims, 2, &(bir_pattern){.offset_expr = start});
    workbench_add(bench, BIR_OP_DMA_COPY, (bir_attrs){0},
                  bir_access(program, bench->output, 0, pattern),
                  bir_access(program, bench->input, 0, pattern));
    assert_false(carries_dependence(bench));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_legacy_rewrites_match_their_golden_files),
        WORKBENCH_TEST(loops_are_not_fused_over_a_read_of_a_later_tile),
        WORKBENCH_TEST(loops_are_fused_over_a_read_of_an_earlier_tile),
        WORKBENCH_TEST(trips_that_read_one_another_are_not_vectorized),
        WORKBENCH_TEST(a_diagonal_dependence_forbids_an_interchange),
        WORKBENCH_TEST(an_order_by_hand_is_kept_and_stops_rewrites),
        WORKBENCH_TEST(an_index_may_not_leave_its_loop),
        WORKBENCH_TEST(a_tile_of_each_iteration_carries_nothing),
        WORKBENCH_TEST(a_tile_from_outside_carries_a_dependence),
        WORKBENCH_TEST(an_edge_tile_stays_in_its_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

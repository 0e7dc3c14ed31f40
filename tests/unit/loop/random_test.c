/* Random sequences of rewrites never change the values of random programs, whose statements read
 * and write overlapping parts of one array, so that most orders give other values. */
#include "base/rng.h"
#include "bir/build.h"
#include "bir/expr.h"
#include "bir/interpret.h"
#include "loop/edit.h"
#include "loop/normal/normal.h"
#include "loop/rewrites.h"
#include "loop/unroll.h"
#include "support/check.h"

enum { ROWS = 2, COLUMNS = 256, WIDTH = 2, MOST_DEPTH = 3, MOST_REWRITES = 32, STEPS = 6 };

typedef struct generator {
    bir_program *program;
    rng random;
    uint32_t input, output, wide, table; /* `table` is only read */
    bir_expr indices[MOST_DEPTH];        /* each lies between 0 and 6 */
    int depth;
} generator;

static int64_t pick(generator *g, int64_t bound) {
    return (int64_t)rng_below(&g->random, (uint64_t)bound);
}

static bir_operand random_part(generator *g, uint32_t tensor) {
    static const int64_t strides[] = {0, 0, 1, WIDTH, WIDTH, 6 * WIDTH};
    bir_expr offset = 0;
    for (int d = 0; d < g->depth; d++) {
        int64_t stride = strides[pick(g, COUNT_OF(strides))];
        offset = bir_expr_binary(g->program, BIR_EXPR_ADD, offset,
                                 bir_expr_with(g->program, BIR_EXPR_MUL, g->indices[d], stride));
    }
    bir_dim dims[] = {{.step = COLUMNS, .count = ROWS}, {.step = 1, .count = WIDTH}};
    uint32_t pattern = bir_add_pattern(g->program, dims, 2, &(bir_pattern){.offset_expr = offset});
    return bir_access(g->program, tensor, pick(g, 4) * pick(g, 8), pattern);
}

static void add(generator *g, bir_opcode opcode, uint16_t in_count, const bir_operand *operands) {
    bir_attrs attrs = {.op0 = in_count == 2 ? BIR_ALU_SUBTRACT : BIR_ALU_BYPASS};
    bir_instr instr = {.opcode = opcode,
                       .out_count = 1,
                       .in_count = in_count,
                       .attrs = bir_add_attrs(g->program, &attrs)};
    if (g->depth > 0 && opcode == BIR_OP_SAVE && pick(g, 6) == 0)
        instr.predicate = bir_expr_with(g->program, BIR_EXPR_ADD, g->indices[g->depth - 1], -1);
    bir_add_instr(g->program, instr, operands);
}

static void add_work(generator *g) {
    uint32_t from = pick(g, 2) ? g->input : g->output;
    if (pick(g, 4) == 0) {
        add(g, BIR_OP_LOAD, 1, (bir_operand[]){random_part(g, g->wide), random_part(g, from)});
        return;
    }
    uint32_t id = bir_add_tile(g->program, "t", BIR_SBUF, BIR_FLOAT32, ROWS, WIDTH);
    bir_declare(g->program, id, 0);
    bir_operand tile = bir_whole(g->program, id);
    if (pick(g, 4) == 0) {
        bir_operand part = random_part(g, g->wide);
        bir_operand read = pick(g, 4) ? part : random_part(g, g->wide);
        add(g, BIR_OP_TENSOR_TENSOR, 2, (bir_operand[]){tile, read, random_part(g, g->table)});
        add(g, BIR_OP_TENSOR_TENSOR, 2, (bir_operand[]){part, random_part(g, g->table), tile});
        return;
    }
    add(g, BIR_OP_LOAD, 1, (bir_operand[]){tile, random_part(g, from)});
    if (pick(g, 2))
        add(g, BIR_OP_TENSOR_TENSOR, 2, (bir_operand[]){tile, random_part(g, g->wide), tile});
    add(g, BIR_OP_SAVE, 1, (bir_operand[]){random_part(g, g->output), tile});
}

static void add_statements(generator *g) {
    static const int64_t ranges[][3] = {{0, 4, 1}, {0, 4, 1}, {0, 5, 1}, {1, 7, 2}, {4, -1, -1}};
    const int64_t *range = ranges[pick(g, COUNT_OF(ranges))];
    for (int64_t count = g->depth == 0 ? 2 : 1 + pick(g, 4) / 3; count > 0; count--) {
        if (g->depth == MOST_DEPTH || pick(g, MOST_DEPTH) < g->depth) {
            add_work(g);
            continue;
        }
        bool is_triangular = g->depth > 0 && range[2] > 0 && pick(g, 6) == 0;
        bir_expr upper =
            is_triangular ? g->indices[g->depth - 1] : bir_expr_const(g->program, range[1]);
        g->indices[g->depth++] = bir_begin_loop(
            g->program, "i", bir_expr_const(g->program, range[0]), upper, range[2], 0);
        add_statements(g);
        bir_end_block(g->program);
        g->depth--;
    }
}

static bir_program *random_program(uint64_t seed) {
    static const int64_t shape[] = {ROWS, COLUMNS}, both[] = {2, ROWS, COLUMNS};
    generator g = {.program = bir_program_new(target_default()), .random = {seed}};
    bir_program *program = g.program;
    bir_begin_function(program, "sg0000", 0);
    g.input = bir_add_dram(program, "input", BIR_FLOAT32, shape, 2);
    g.output = bir_add_dram(program, "output", BIR_FLOAT32, both, 3);
    g.wide = bir_add_tile(program, "wide", BIR_SBUF, BIR_FLOAT32, ROWS, COLUMNS);
    g.table = bir_add_tile(program, "table", BIR_SBUF, BIR_FLOAT32, ROWS, COLUMNS);
    program->tensors.items[g.input].input = program->tensors.items[g.output].output = 1;
    bir_operand wide = bir_whole(program, g.wide);
    add(&g, BIR_OP_LOAD, 1, (bir_operand[]){wide, bir_access(program, g.input, 0, wide.pattern)});
    add(&g, BIR_OP_SAVE, 1, (bir_operand[]){bir_access(program, g.output, 0, wide.pattern), wide});
    add(&g, BIR_OP_TENSOR_COPY, 1, (bir_operand[]){bir_whole(program, g.table), wide});
    add_statements(&g);
    add(&g, BIR_OP_SAVE, 1,
        (bir_operand[]){bir_access(program, g.output, ROWS * COLUMNS, wide.pattern), wide});
    bir_end_block(program);
    return program;
}

/* Takes the program over. */
static bir_results values_of(bir_program *program, const npy_array *input) {
    trn_error error;
    bir_results results = {0};
    bir_run run = {.inputs = input, .input_count = 1, .in_order = true, .threads = 1};
    assert_ok(loop_unroll(&program, &error));
    assert_ok(bir_interpret(program, &run, &results, &error));
    bir_program_free(program);
    return results;
}

typedef struct tally {
    rng random;
    size_t made[MOST_REWRITES];
} tally;

/* Those that change the order of statements. */
static const loop_rewrite *const reorderings[] = {
    &loop_hoist,      &loop_coalesce,    &loop_vectorize, &loop_split, &loop_merge,
    &loop_distribute, &loop_interchange, &loop_absorb,    &loop_stage, &loop_reorder,
    &loop_widen,      &loop_stack,       &loop_fuse,      &loop_pull};

static void enter(loop_tree *tree, void *context) {
    (void)context;
    loop_enter(tree);
}

static void rewrite_at_random(loop_tree *tree, void *context) {
    tally *t = context;
    for (int step = 0; step < STEPS; step++) {
        size_t which = rng_below(&t->random, COUNT_OF(reorderings)), seen = 0;
        loop_request chosen = {0};
        LOOP_FOREACH (node, &tree->root) {
            loop_request at = {node, 1 + (int64_t)rng_below(&t->random, 4), 1};
            if (!loop_obstacle(tree, reorderings[which], at) && rng_below(&t->random, ++seen) == 0)
                chosen = at;
        }
        if (chosen.node) {
            reorderings[which]->apply(tree, chosen);
            loop_tidy(tree);
            t->made[which]++;
        }
    }
}

static void rewrites_keep_the_values(void **state) {
    (void)state;
    trn_error error;
    npy_array input;
    tally t = {.random = {1}};
    assert_ok(npy_new(&input, 'f', sizeof(float), (int64_t[]){ROWS, COLUMNS}, 2, &error));
    for (size_t i = 0; i < input.count; i++)
        ((float *)input.data)[i] = (float)rng_unit(&t.random);
    uint64_t count = test_seed_count(1000);
    for (uint64_t seed = 0; seed < count; seed++) {
        bir_program *program = random_program(seed);
        t.random = (rng){seed};
        assert_ok(loop_edit(program, enter, NULL, &error));
        for (int edits = 0; edits < 2; edits++)
            assert_ok(loop_edit(program, rewrite_at_random, &t, &error));
        bir_results expected = values_of(random_program(seed), &input);
        bir_results actual = values_of(program, &input);
        if (memcmp(expected.items[0].array.data, actual.items[0].array.data,
                   expected.items[0].array.count * sizeof(float)) != 0)
            fail_msg("seed %d: the values changed", (int)seed);
        bir_results_free(&expected);
        bir_results_free(&actual);
    }
    npy_free(&input);
    for (size_t i = 0; i < COUNT_OF(reorderings); i++) {
        if (t.made[i] <= count / 200)
            fail_msg("%s was made only %zu times", reorderings[i]->name, t.made[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rewrites_keep_the_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The second core's statements are matched against the first one's, in order. Two that differ only
 * in constants become one, with the core in its expressions. The others get a condition on it. */
#include "emit/prepare/cores.h"

#include "bir/build.h"
#include "loop/substitute.h"

#include <math.h>

enum { LOOK_AHEAD = 64 }; /* statements */

typedef struct joiner {
    loop_tree *tree;
    bir_program *program;
    bir_expr core;
    uint32_t *tensors; /* by the second core's: the first one's that stands for it, plus one */
    uint32_t *loops;   /* the same by block */
    bool differs;      /* the statements that are being joined cannot be one */
} joiner;

static bir_expr with_first_cores_loops(void *context, bir_expr expr) {
    const joiner *j = context;
    bir_expr_node node = *bir_expr_at(j->program, expr);
    if (node.op == BIR_EXPR_INDEX && j->loops[node.value])
        return bir_expr_index(j->program, j->loops[node.value] - 1);
    if (node.op < BIR_EXPR_ADD)
        return expr;
    bir_expr left = with_first_cores_loops(context, node.left);
    return bir_expr_binary(j->program, node.op, left, with_first_cores_loops(context, node.right));
}

static void translate(joiner *j, loop_node *node) {
    loop_map_instr(j->program, j->program, node, with_first_cores_loops, j);
    LOOP_FOREACH_OPERAND (operand, node) {
        if (operand->kind == BIR_ACCESS && j->tensors[operand->tensor])
            operand->tensor = j->tensors[operand->tensor] - 1;
    }
    if (node->block != BIR_NONE) {
        bir_block *body = loop_block(j->tree, node);
        body->lower = with_first_cores_loops(j, body->lower);
        body->upper = with_first_cores_loops(j, body->upper);
    }
}

static int64_t take_constant(const bir_program *program, bir_expr *expr) {
    const bir_expr_node *node = bir_expr_at(program, *expr);
    const bir_expr_node *last = node->op == BIR_EXPR_ADD ? bir_expr_at(program, node->right) : node;
    if (last->op != BIR_EXPR_CONST)
        return 0;
    *expr = node->left;
    return last->value;
}

/* `first` on core 0 and `second` on core 1. */
static bir_expr join_expressions(joiner *j, bir_expr first, bir_expr second) {
    bir_program *program = j->program;
    if (first == second)
        return first;
    int64_t constant = take_constant(program, &first);
    int64_t shift = take_constant(program, &second) - constant;
    bir_expr_node a = *bir_expr_at(program, first), b = *bir_expr_at(program, second);
    bool is_scaled = a.op == BIR_EXPR_MUL || a.op == BIR_EXPR_DIV || a.op == BIR_EXPR_MOD;
    if (first != second &&
        (a.op != b.op || a.op < BIR_EXPR_ADD || (is_scaled && a.right != b.right)))
        j->differs = true;
    else if (first != second)
        first = bir_expr_binary(program, a.op, join_expressions(j, a.left, b.left),
                                join_expressions(j, a.right, b.right));
    bir_expr moved = bir_expr_with(program, BIR_EXPR_MUL, j->core, shift);
    return bir_expr_with(program, BIR_EXPR_ADD,
                         bir_expr_binary(program, BIR_EXPR_ADD, moved, first), constant);
}

static bir_expr count_of(joiner *j, const bir_dim *dim) {
    return dim->count_expr ? dim->count_expr : bir_expr_const(j->program, dim->count);
}

static void join_accesses(joiner *j, bir_operand *first, const bir_operand *second) {
    const bir_pattern *a = bir_pattern_of(j->program, first),
                      *b = bir_pattern_of(j->program, second);
    j->differs |= first->tensor != second->tensor || a->rank != b->rank ||
                  a->index_kind != b->index_kind || a->index_step != b->index_step ||
                  a->index_slot != b->index_slot;
    bir_dim dims[BIR_MAX_RANK];
    for (int d = 0; d < a->rank && !j->differs; d++) {
        dims[d] = a->dims[d];
        j->differs |= a->dims[d].step != b->dims[d].step;
        if (count_of(j, &a->dims[d]) != count_of(j, &b->dims[d]))
            dims[d].count_expr =
                join_expressions(j, count_of(j, &a->dims[d]), count_of(j, &b->dims[d]));
        dims[d].count = MAX(a->dims[d].count, b->dims[d].count);
    }
    if (j->differs)
        return;
    bir_pattern extras = *a;
    extras.offset_expr = join_expressions(
        j, a->offset_expr,
        bir_expr_with(j->program, BIR_EXPR_ADD, b->offset_expr, second->offset - first->offset));
    first->pattern = bir_add_pattern(j->program, dims, a->rank, &extras);
}

static bir_expr scalar_of(joiner *j, const bir_operand *scalar) {
    if (scalar->kind == BIR_EXPRESSION)
        return scalar->expr;
    j->differs |= scalar->kind != BIR_IMMEDIATE || scalar->value != floor(scalar->value) ||
                  fabs(scalar->value) > INT32_MAX;
    return j->differs ? 0 : bir_expr_const(j->program, (int64_t)scalar->value);
}

static void join_operands(joiner *j, bir_operand *first, const bir_operand *second) {
    j->differs |= first->dtype != second->dtype;
    if (first->kind == BIR_ACCESS && second->kind == BIR_ACCESS) {
        join_accesses(j, first, second);
    } else if (first->kind != BIR_IMMEDIATE || second->kind != BIR_IMMEDIATE ||
               first->offset != second->offset) {
        bir_expr one = scalar_of(j, first), joined = join_expressions(j, one, scalar_of(j, second));
        *first = (bir_operand){.kind = BIR_EXPRESSION, .dtype = first->dtype, .expr = joined};
    }
}

static bool are_twins(const bir_tensor *a, const bir_tensor *b) {
    return a->name == b->name && a->space == b->space && a->dtype == b->dtype &&
           a->partitions == b->partitions && a->partition_bytes == b->partition_bytes &&
           a->blocks == b->blocks && a->buffers == b->buffers && a->allocated == b->allocated &&
           a->address == b->address && a->bank == b->bank && a->places == b->places &&
           a->base_partition == b->base_partition && !a->shared && !b->shared;
}

static bool are_alike(const joiner *j, const loop_node *first, const loop_node *second) {
    const bir_instr *a = &first->instr, *b = &second->instr;
    if (a->opcode != b->opcode || a->engine != b->engine || a->source != b->source ||
        a->out_count != b->out_count || a->in_count != b->in_count ||
        a->index_count != b->index_count || a->edge_count || b->edge_count)
        return false;
    if (first->block == BIR_NONE)
        return a->attrs == b->attrs;
    const bir_block *one = loop_block(j->tree, first), *other = loop_block(j->tree, second);
    return one->step == other->step && one->name == other->name;
}

/* Makes `first` stand for both, if it can. */
static bool join_statements(joiner *j, loop_node *first, const loop_node *second) {
    if (!are_alike(j, first, second))
        return false;
    if (first->instr.opcode == BIR_OP_DECLARE) {
        if (first->instr.in_count || first->instr.predicate != second->instr.predicate ||
            !are_twins(bir_tensor_of(j->program, first->operands),
                       bir_tensor_of(j->program, second->operands)))
            return false;
        j->tensors[second->operands->tensor] = first->operands->tensor + 1;
        return true;
    }
    j->differs = false;
    size_t count = bir_operand_count(&first->instr);
    bir_operand *operands =
        scratch_copy(&j->tree->memory, first->operands, count * sizeof *operands);
    for (size_t i = 0; i < count && !j->differs; i++)
        join_operands(j, &operands[i], &second->operands[i]);
    bir_expr predicate = join_expressions(j, first->instr.predicate, second->instr.predicate);
    if (first->block != BIR_NONE) {
        bir_block *one = loop_block(j->tree, first), *other = loop_block(j->tree, second);
        bir_expr upper = join_expressions(j, one->upper, other->upper);
        if (j->differs || one->lower != other->lower)
            return false;
        one->upper = upper;
        j->loops[second->block] = first->block + 1;
    }
    if (j->differs)
        return false;
    first->operands = operands;
    first->instr.predicate = predicate;
    return true;
}

static void only_on(joiner *j, loop_node *node, int core) {
    bir_expr is_first = bir_expr_with(j->program, BIR_EXPR_MUL, j->core, -1);
    bir_expr is_second = bir_expr_with(j->program, BIR_EXPR_ADD, j->core, -1);
    if (node->instr.opcode != BIR_OP_DECLARE || node->instr.predicate)
        loop_guard(j->tree, node, core ? is_second : is_first);
}

/* Moves the second core's statements before `end` to the first one's body, before `place`. */
static void move_over(joiner *j, loop_node *from, const loop_node *end, loop_node *to,
                      loop_node *place) {
    while (from->first != end) {
        loop_node *statement = from->first;
        LOOP_FOREACH_INSIDE (node, statement)
            translate(j, node);
        only_on(j, statement, 1);
        if (place)
            loop_move_before(statement, place);
        else
            loop_move_into(statement, to);
    }
}

static void join_bodies(joiner *j, loop_node *first, loop_node *second) {
    loop_node *cursor = first->first;
    for (loop_node *statement = second->first, *next; statement; statement = next) {
        next = statement->next;
        translate(j, statement);
        loop_node *match = cursor;
        for (int left = LOOK_AHEAD; match && !join_statements(j, match, statement);)
            match = --left ? match->next : NULL;
        if (!match)
            continue;
        for (; cursor != match; cursor = cursor->next)
            only_on(j, cursor, 0);
        move_over(j, second, statement, first, match);
        loop_remove(statement);
        join_bodies(j, match, statement);
        cursor = match->next;
    }
    for (; cursor; cursor = cursor->next)
        only_on(j, cursor, 0);
    move_over(j, second, NULL, first, NULL);
}

void emit_join_cores(loop_tree *tree) {
    bir_program *program = tree->program;
    loop_node *home = tree->root.first, others = {.block = BIR_NONE};
    bool has_two = false;
    for (loop_node *function; home && (function = home->next); loop_remove(function)) {
        bool is_second = program->functions.items[loop_block(tree, function)->function].core != 0;
        loop_move_body(function, is_second ? &others : home);
        has_two |= is_second;
    }
    if (!has_two)
        return;
    loop_node *cores =
        loop_new_loop(tree, bir_add_string(program, "core"), bir_expr_const(program, 2), 0);
    cores->instr.attrs = bir_add_attrs(program, &(bir_attrs){.is_local = true});
    loop_move_body(home, cores);
    loop_move_into(cores, home);
    joiner j = {tree,
                program,
                bir_expr_index(program, cores->block),
                SCRATCH_NEW(&tree->memory, uint32_t, program->tensors.count),
                SCRATCH_NEW(&tree->memory, uint32_t, program->blocks.count),
                false};
    join_bodies(&j, cores, &others);
}

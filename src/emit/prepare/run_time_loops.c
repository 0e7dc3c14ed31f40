/*     for i in dynamic_range(lower, upper, step)      while condition
 *
 *     branch for each bound that is a register        branch: it is not 0
 *     Loop                                            Loop
 *         body                                            body
 *         barrier with the range as its list              branch: it is not 0, or at last it is */
#include "emit/prepare/run_time_loops.h"

#include "bir/branch.h"
#include "bir/build.h"
#include "loop/range.h"
#include "loop/substitute.h"

enum { FIRST, STEP, HAS_LOWER, HAS_UPPER, RANGE_FIELDS };

static bool is_barrier(const loop_node *node) {
    return node && node->instr.opcode == BIR_OP_ALL_ENGINE_BARRIER;
}

static bool is_branch(const loop_tree *tree, const loop_node *node) {
    return node && bir_is_branch(tree->program, &node->instr);
}

/* Takes the barrier that leads to the loop out of the tree. */
static const loop_node *take_head(const loop_node *loop) {
    loop_node *head = loop->previous;
    while (head && head->instr.opcode == BIR_OP_DECLARE)
        head = head->previous;
    if (!head || !is_barrier(head) || head->instr.predicate != loop->instr.predicate)
        return NULL;
    loop_remove(head);
    return head;
}

/* The chip runs one text for every iteration, so Python must not tell them apart. With `as_offset`
 * the index may move an access within its tensor, or go into a register. */
static bool is_uniform(const loop_tree *tree, loop_node *loop, bool as_offset) {
    const bir_program *program = tree->program;
    LOOP_FOREACH_INSIDE (node, loop) {
        if (!loop_node_varies(tree, node, loop))
            continue;
        if (!as_offset || node->block != BIR_NONE ||
            loop_is_read(program, node->instr.predicate, loop->block))
            return false;
        LOOP_FOREACH_OPERAND (operand, node) {
            const bir_pattern *pattern = bir_pattern_of(program, operand);
            for (int d = 0; d < pattern->rank; d++)
                if (loop_is_read(program, pattern->dims[d].count_expr, loop->block))
                    return false;
            if (operand->kind == BIR_ACCESS && bir_tensor_of(program, operand)->blocks > 1 &&
                loop_is_read(program, pattern->offset_expr, loop->block))
                return false;
        }
    }
    return true;
}

static void become(loop_tree *tree, loop_node *loop, bir_opcode opcode, const bir_operand *ins,
                   uint16_t count) {
    loop->instr.opcode = opcode;
    loop->instr.in_count = count;
    loop->operands = scratch_copy(&tree->memory, ins, count * sizeof *ins);
}

/* Puts the register in place of `bound`, if that is what the branch assumed of it. */
static bool take_bound(const loop_tree *tree, const loop_node *loop, bir_operand *bound) {
    const loop_node *head = take_head(loop);
    if (!is_branch(tree, head) || head->operands[1].kind != BIR_IMMEDIATE ||
        bound->kind != BIR_IMMEDIATE || head->operands[1].value != bound->value)
        return false;
    *bound = head->operands[0];
    return true;
}

static bool restore_for(loop_tree *tree, loop_node *loop, const int64_t *range) {
    bir_program *program = tree->program;
    bir_block *body = loop_block(tree, loop);
    bir_expr end = bir_expr_with(program, BIR_EXPR_MUL, body->upper, range[STEP]);
    end = bir_expr_with(program, BIR_EXPR_ADD, end, range[FIRST]);
    bir_operand bounds[] = {bir_immediate((double)range[FIRST]), bir_expression(end)};
    if (bir_expr_at(program, end)->op == BIR_EXPR_CONST)
        bounds[1] = bir_immediate((double)bir_expr_at(program, end)->value);
    if (!range[HAS_LOWER] && !range[HAS_UPPER]) {
        if (!is_uniform(tree, loop, true))
            return true; /* its length is known, so it can stay a plain loop */
        take_head(loop);
    }
    if (range[STEP] < 1 || loop->last->instr.predicate || !is_uniform(tree, loop, true) ||
        (range[HAS_UPPER] && !take_bound(tree, loop, &bounds[1])) ||
        (range[HAS_LOWER] && !take_bound(tree, loop, &bounds[0])))
        return false;
    loop_remove(loop->last);
    body->lower = bir_expr_const(program, range[FIRST]);
    body->upper = end;
    body->step = range[STEP];
    bir_expr trip =
        bir_expr_with(program, BIR_EXPR_ADD, bir_expr_index(program, loop->block), -range[FIRST]);
    if (range[FIRST] != 0 || range[STEP] != 1)
        loop_substitute(tree, loop, loop, bir_expr_with(program, BIR_EXPR_DIV, trip, range[STEP]));
    become(tree, loop, BIR_OP_DYNAMIC_FOR_LOOP, bounds, COUNT_OF(bounds));
    return true;
}

static loop_node *new_move(loop_tree *tree, const loop_node *loop, bir_operand to,
                           bir_operand from) {
    bir_instr move = {.opcode = BIR_OP_REGISTER_MOVE,
                      .engine = ENGINE_SP,
                      .out_count = 1,
                      .in_count = 1,
                      .source = loop->instr.source};
    return loop_new_instr(tree, move, (bir_operand[]){to, from});
}

static bool is_same_register(const bir_operand *a, const bir_operand *b) {
    return a->kind == b->kind && a->tensor == b->tensor && a->pattern == b->pattern &&
           a->offset == b->offset;
}

static bool restore_while(loop_tree *tree, loop_node *loop) {
    bir_program *program = tree->program;
    const loop_node *head = take_head(loop);
    loop_node *last = loop->last, *other = last->previous;
    if (!head || !is_branch(tree, other) || !is_same_register(last->operands, other->operands) ||
        (is_branch(tree, head) && bir_attrs_of(program, &head->instr)->op0 != BIR_ALU_NE))
        return false;
    loop_remove(last);
    loop_remove(other);
    bir_operand condition = is_branch(tree, head) ? head->operands[0] : bir_immediate(1);
    if (!is_same_register(&condition, last->operands)) {
        uint32_t own = bir_add_tile(program, "goes_on", BIR_REGISTER, BIR_INT32, 1, 1);
        bir_operand whole = bir_whole(program, own);
        loop_node *start = new_move(tree, loop, whole, condition);
        start->instr.predicate = loop->instr.predicate;
        loop_move_before(start, loop);
        loop_move_into(new_move(tree, loop, whole, last->operands[0]), loop);
        condition = whole;
    }
    become(tree, loop, BIR_OP_DO_WHILE, &condition, 1);
    return is_uniform(tree, loop, false);
}

static bool restore_in(loop_tree *tree, loop_node *parent) {
    for (loop_node *loop = parent->first; loop; loop = loop->next) {
        if (!restore_in(tree, loop))
            return false;
        if (!loop_is_counted(loop) || !is_barrier(loop->last))
            continue;
        size_t count;
        const int64_t *range =
            bir_list(tree->program, bir_attrs_of(tree->program, &loop->last->instr)->list, &count);
        if (is_branch(tree, loop->last) ? !restore_while(tree, loop)
                                        : count == RANGE_FIELDS && !restore_for(tree, loop, range))
            return false;
    }
    return true;
}

void emit_restore_run_time_loops(loop_tree *tree) {
    bool is_restored = restore_in(tree, &tree->root);
    for (loop_node *node = tree->root.first, *next; node; node = next) {
        next = loop_following(node, &tree->root);
        is_restored &= !is_branch(tree, node);
        if (is_barrier(node)) /* of a loop whose length is known */
            loop_remove(node);
    }
    if (!is_restored)
        bir_fail(tree->program, "the iterations of a run-time loop are not all alike");
}

/* With no iteration that differs from the others, a sum's loops can be split and moved freely. */
#include "loop/normal/sums.h"

#include "bir/interpret/arithmetic.h"
#include "loop/dependence.h"
#include "loop/kinds.h"
#include "loop/range.h"
#include "loop/tiles/cover.h"
#include "loop/tiles/tile.h"

enum { MOST_ITERATIONS = 1 << 16 };

static bool same_operand(loop_tree *tree, loop_node *a, int x, loop_node *b, int y) {
    return loop_operands_equal(tree, a, &a->operands[x], b, &b->operands[y]);
}

/* The operator by which `rest` adds what `first` sets; bypass if it does not. */
static bir_alu summing_operator(loop_tree *tree, loop_node *first, loop_node *rest) {
    const bir_attrs *attrs = loop_attrs(tree, rest);
    if (!first->instr.predicate || !rest->instr.predicate ||
        loop_kind_of(tree, first) == LOOP_OTHER || loop_kind_of(tree, rest) == LOOP_OTHER ||
        !loop_is_float(first->operands) || !same_operand(tree, first, 0, rest, 0))
        return BIR_ALU_BYPASS;
    if (loop_kind_of(tree, first) == LOOP_MATMUL && loop_kind_of(tree, rest) == LOOP_MATMUL &&
        loop_attrs(tree, first)->accumulation & BIR_ACCUMULATION_START &&
        !(attrs->accumulation & BIR_ACCUMULATION_START) && same_operand(tree, first, 1, rest, 1) &&
        same_operand(tree, first, 2, rest, 2))
        return BIR_ALU_ADD;
    bool folds = attrs->op0 == BIR_ALU_ADD || attrs->op0 == BIR_ALU_MULTIPLY ||
                 attrs->op0 == BIR_ALU_MAX || attrs->op0 == BIR_ALU_MIN;
    if (first->instr.opcode != BIR_OP_TENSOR_COPY || rest->instr.opcode != BIR_OP_TENSOR_TENSOR ||
        rest->instr.out_count != 1 || !folds)
        return BIR_ALU_BYPASS;
    for (int side = 1; side <= 2; side++) {
        if (same_operand(tree, rest, 0, rest, side) && same_operand(tree, first, 1, rest, 3 - side))
            return attrs->op0;
    }
    return BIR_ALU_BYPASS;
}

typedef struct running_sum {
    loop_tree *tree;
    loop_node *first, *rest;
    loop_node *outermost; /* of the loops that it sums over */
    int64_t *indices;
} running_sum;

static bool sums_over(const running_sum *sum, const loop_node *loop) {
    const bir_program *program = sum->tree->program;
    return loop_varies(program, sum->first->instr.predicate, loop->block) ||
           loop_varies(program, sum->rest->instr.predicate, loop->block);
}

/* Tries every iteration of the summing loops from `loop` outwards. */
static bool only_the_first_sets(const running_sum *sum, const loop_node *loop, bool is_first) {
    const bir_program *program = sum->tree->program;
    if (loop == sum->outermost->parent)
        return (bir_expr_evaluate(program, sum->first->instr.predicate, sum->indices) >= 0) ==
                   is_first &&
               (bir_expr_evaluate(program, sum->rest->instr.predicate, sum->indices) < 0) ==
                   is_first;
    int64_t trips = sums_over(sum, loop) ? loop_trips(sum->tree, loop) : 1;
    for (int64_t trip = 0; trip < trips; trip++) {
        sum->indices[loop->block] = trip;
        if (!only_the_first_sets(sum, loop->parent, is_first && trip == 0))
            return false;
    }
    return true;
}

/* The result must stay in place through the summing loops, and move on in those between. */
static bool has_plain_loops(const running_sum *sum) {
    loop_tree *tree = sum->tree;
    uint32_t tensor = sum->first->operands->tensor;
    loop_node result = {.block = BIR_NONE, .instr.out_count = 1, .operands = sum->first->operands};
    double iterations = 1;
    for (loop_node *loop = sum->first->parent; loop != sum->outermost->parent;
         loop = loop->parent) {
        if (loop_trips(tree, loop) < 1 || loop->instr.predicate ||
            (sums_over(sum, loop) ? loop_node_varies(tree, &result, loop)
                                  : loop_carries(tree, loop, tensor)))
            return false;
        iterations *= sums_over(sum, loop) ? (double)loop_trips(tree, loop) : 1;
    }
    LOOP_FOREACH_INSIDE (node, sum->outermost) {
        bool is_other = !loop_is_body(node) && node != sum->first && node != sum->rest;
        if (is_other && (loop_is_declaration(node) ? node->operands->tensor == tensor
                                                   : loop_touches(node, tensor)))
            return false;
    }
    return iterations <= MOST_ITERATIONS;
}

/* Puts twins of the loops that do not sum around `clear`, from the outermost to `loop`. */
static void copy_loops(const running_sum *sum, const loop_node *loop, loop_node *clear) {
    if (loop != sum->outermost)
        copy_loops(sum, loop->parent, clear);
    if (sums_over(sum, loop))
        return;
    loop_node *twin = loop_new_twin(sum->tree, loop);
    loop_move_before(twin, clear);
    loop_move_into(clear, twin);
    loop_adopt(sum->tree, twin, loop);
}

static void clear_first(const running_sum *sum, bir_alu op) {
    loop_tree *tree = sum->tree;
    loop_operation fill = {BIR_OP_MEMSET, .in_count = 1,
                           .operands = {*sum->first->operands, bir_immediate(alu_identity(op))}};
    loop_node *clear = loop_add_before(tree, sum->outermost, fill);
    clear->instr.source = sum->first->instr.source;
    copy_loops(sum, sum->first->parent, clear);
    loop_remove(sum->first);
    sum->rest->instr.predicate = 0;
}

static void try_pair(loop_tree *tree, loop_node *first, loop_node *rest) {
    bir_alu op = summing_operator(tree, first, rest);
    running_sum sum = {tree, first, rest, NULL, NULL};
    for (loop_node *loop = first->parent; op && loop_is_counted(loop); loop = loop->parent)
        sum.outermost = sums_over(&sum, loop) ? loop : sum.outermost;
    if (!sum.outermost || !has_plain_loops(&sum))
        return;
    sum.indices = SCRATCH_NEW(&tree->memory, int64_t, tree->program->blocks.count);
    if (only_the_first_sets(&sum, first->parent, true))
        clear_first(&sum, op);
}

void loop_clear_before_sums(loop_tree *tree) {
    for (loop_node *node = tree->root.first, *next; node; node = next) {
        next = loop_following(node, &tree->root);
        loop_node *other = node->next;
        if (!other || !loop_is_work(node) || !loop_is_work(other))
            continue;
        try_pair(tree, node, other);
        if (node->parent)
            try_pair(tree, other, node);
        next = next->parent ? next : node;
    }
}

static bool is_summed_by_matmuls(loop_tree *tree, const loop_tile *tile) {
    const loop_node *clear = tile->views->node, *home = tile->declaration->parent;
    if (clear->instr.opcode != BIR_OP_MEMSET || !loop_is_number(loop_ins(clear), 0) ||
        loop_holds(loop_statement_in(home, clear), tile->views[1].node))
        return false;
    for (const loop_view *view = tile->views + 1; view < tile->views + tile->count; view++) {
        bool is_covered = false;
        for (const loop_view *sum = tile->views + 1; sum < view && !loop_view_writes(view); sum++)
            is_covered |= loop_view_writes(sum) && loop_covers(tree, sum, view);
        if (loop_view_writes(view) ? view->node->instr.opcode != BIR_OP_MATMULT : !is_covered)
            return false;
    }
    return true;
}

void loop_let_matmuls_start(loop_tree *tree) {
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        loop_tile tile;
        if (!loop_is_declaration(node) || !bir_is_in(tree->program, node->operands, BIR_PSUM) ||
            !loop_tile_of(tree, node, &tile) || tile.count < 2 ||
            !is_summed_by_matmuls(tree, &tile))
            continue;
        LOOP_FOREACH_VIEW(view, &tile) {
            bir_attrs attrs = *loop_attrs(tree, view->node);
            attrs.accumulation &= BIR_ACCUMULATION_START;
            loop_set_attrs(tree, view->node, attrs);
        }
        loop_remove(tile.views->node);
    }
}

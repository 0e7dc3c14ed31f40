/* Brings a program, as a front end made it, into normal form. */
#include "bir/branch.h"
#include "bir/build.h"
#include "loop/effects.h"
#include "loop/kinds.h"
#include "loop/normal/normal.h"
#include "loop/normal/sums.h"
#include "loop/tiles/cover.h"
#include "loop/tiles/tile.h"

/* Every rewrite is tried at every place, which takes about the square of this. */
enum { MOST_STATEMENTS = 4000 };

static bool is_on_chip(const loop_tree *tree, const bir_operand *operand) {
    return operand->kind == BIR_ACCESS && bir_tensor_of(tree->program, operand)->space != BIR_DRAM;
}

static bool is_declared_in(const loop_node *top, uint32_t tensor) {
    for (const loop_node *node = top; node; node = loop_following(node, top)) {
        if (loop_is_declaration(node) && node->operands->tensor == tensor)
            return true;
    }
    return false;
}

/* Whether an instance that the use's own Declare did not start may reach it. */
static bool may_outlive_its_body(const loop_node *function, const loop_node *node,
                                 uint32_t tensor) {
    const loop_node *declaration = loop_declaration_of(node, tensor);
    if (!declaration)
        return is_declared_in(function, tensor);
    for (const loop_node *later = declaration->next; later; later = later->next) {
        if (loop_is_body(later) && is_declared_in(later, tensor))
            return true;
        if (loop_holds(later, node))
            break;
    }
    for (const loop_node *at = node; at != declaration->parent; at = at->parent) {
        if (at->instr.predicate == declaration->instr.predicate)
            return false;
    }
    return declaration->instr.predicate != 0;
}

static const char *tile_obstacle(loop_tree *tree, loop_node *function) {
    LOOP_FOREACH_INSIDE (node, function) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (loop_is_declaration(node) || !is_on_chip(tree, operand))
                continue;
            if (may_outlive_its_body(function, node, operand->tensor))
                return "a tile is used after the loop or the branch that makes it";
            if (bir_tensor_of(tree->program, operand)->allocated &&
                !loop_overwrites(function, operand->tensor))
                return "a tile that is placed by hand reads what was written through another";
        }
    }
    return NULL;
}

const char *loop_enter_obstacle(loop_tree *tree) {
    const bir_program *program = tree->program;
    if (program->edges.count > 0)
        return "it orders instructions by hand";
    if (bir_has_branches(program))
        return "its data decides how often a loop runs";
    if (program->instrs.count > MOST_STATEMENTS)
        return "it has over 4,000 statements that lie in no common loop";
    for (loop_node *function = tree->root.first; function; function = function->next) {
        const char *obstacle = tile_obstacle(tree, function);
        if (obstacle)
            return obstacle;
    }
    return NULL;
}

static void count_from_zero(loop_tree *tree, loop_node *loop) {
    const bir_block range = *loop_block(tree, loop);
    if (range.lower == 0 && range.step == 1)
        return;
    loop_set_trips(tree, loop, loop_expression(tree, loop_trip_value(tree, loop)));
    bir_expr trip = bir_expr_index(tree->program, loop->block);
    loop_substitute(tree, loop, loop, loop_index_at(tree, &range, trip));
}

static void declare_all(loop_tree *tree, loop_node *function) {
    LOOP_FOREACH_INSIDE (node, function) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (!is_on_chip(tree, operand) || loop_declaration_of(node, operand->tensor))
                continue;
            bir_operand whole = bir_whole(tree->program, operand->tensor);
            bir_instr declare = {.opcode = BIR_OP_DECLARE,
                                 .out_count = 1,
                                 .source = bir_tensor_of(tree->program, operand)->source};
            loop_move_to_front(loop_new_instr(tree, declare, &whole), function);
        }
    }
}

/* Gives what follows a Declare a tensor of its own, with no address. */
static void rename_tile(loop_tree *tree, loop_node *declaration, const loop_node *function) {
    uint32_t old = declaration->operands->tensor;
    bir_tensor tile = *loop_tensor(tree, old);
    tile.function = loop_block(tree, function)->function;
    tile.allocated = tile.pinned = false;
    tile.address = tile.bank = tile.base_partition = 0;
    tile.buffers = 0;
    uint32_t own = bir_add_tensor(tree->program, tile);
    declaration->instr.predicate = 0;
    for (loop_node *node = declaration; node; node = loop_following(node, declaration->parent)) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind == BIR_ACCESS && operand->tensor == old)
                operand->tensor = own;
        }
    }
}

/* A reduction that starts afresh needs its engine's registers only if another takes them up. */
static void forget_idle_registers(loop_tree *tree) {
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        if (loop_is_work(node) && effect_reads_reduction(tree->program, &node->instr))
            return;
    }
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        bir_attrs attrs = *loop_attrs(tree, node);
        if (attrs.acc == BIR_ACC_ZERO_ACCUMULATE && node->instr.out_count > 1 && attrs.reduce_op) {
            attrs.acc = BIR_ACC_IDLE;
            loop_set_attrs(tree, node, attrs);
        }
    }
}

/* A tile of one number, as a bias or a scale, becomes that number. */
static void fold_constant(loop_tree *tree, loop_node *declaration) {
    loop_tile tile;
    const loop_view *fill = loop_tile_of(tree, declaration, &tile) ? loop_tile_writer(&tile) : NULL;
    if (!fill || fill->node->instr.opcode != BIR_OP_MEMSET || fill->dtype != BIR_FLOAT32 ||
        loop_ins(fill->node)->kind != BIR_IMMEDIATE)
        return;
    LOOP_FOREACH_VIEW(view, &tile) {
        bir_opcode opcode = view->node->instr.opcode;
        if ((opcode == BIR_OP_ACTIVATION || opcode == BIR_OP_TENSOR_SCALAR_PTR) &&
            view->dtype == BIR_FLOAT32 && loop_is_scalar(tree, view->node, view->operand) &&
            loop_covers(tree, fill, view))
            *view->operand = bir_immediate(loop_ins(fill->node)->value);
    }
}

static void for_each_tile(loop_tree *tree, void (*visit)(loop_tree *, loop_node *)) {
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        if (loop_is_declaration(node))
            visit(tree, node);
    }
}

void loop_enter(loop_tree *tree) {
    intern_free(&tree->program->breaches); /* they were the author's Python's */
    tree->program->is_legacy_kernel = tree->program->skips_middle_end = false;
    for (loop_node *function = tree->root.first; function; function = function->next) {
        declare_all(tree, function);
        LOOP_FOREACH_INSIDE (node, function) {
            node->instr.name = 0;
            if (loop_is_counted(node))
                count_from_zero(tree, node);
            else if (loop_is_declaration(node) && is_on_chip(tree, node->operands))
                rename_tile(tree, node, function);
        }
    }
    for_each_tile(tree, loop_join_blocks);
    for_each_tile(tree, fold_constant);
    forget_idle_registers(tree);
    loop_clear_before_sums(tree);
    loop_tidy(tree);
    loop_let_matmuls_start(tree);
    loop_tidy(tree);
}

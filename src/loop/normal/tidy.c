/* Drops what a rewrite has left with nothing to do, and localizes the tiles. */
#include "loop/bounds.h"
#include "loop/dependence.h"
#include "loop/kinds.h"
#include "loop/normal/localize.h"
#include "loop/normal/normal.h"
#include "loop/tiles/tile.h"

static bool has_empty_operand(const loop_tree *tree, const loop_node *node) {
    LOOP_FOREACH_OPERAND (operand, node) {
        const bir_pattern *pattern = bir_pattern_of(tree->program, operand);
        if (operand->kind == BIR_ACCESS && (pattern->partitions == 0 || pattern->elements == 0))
            return true;
    }
    return false;
}

/* Drops a predicate that always holds. Returns false if the node never runs. */
static bool may_run(loop_tree *tree, loop_node *node) {
    if (node->instr.predicate) {
        const linear *condition = loop_value(tree, node->parent, node->instr.predicate);
        if (linear_is_at_most(&tree->memory, condition, -1))
            return false;
        if (linear_is_at_least(&tree->memory, condition, 0))
            node->instr.predicate = 0;
    }
    return loop_is_counted(node) ? loop_trips(tree, node) != 0 : !has_empty_operand(tree, node);
}

static void prune_loops(loop_tree *tree, const loop_node *body) {
    for (loop_node *node = body->first, *next; node; node = next) {
        next = node->next;
        if (!loop_is_declaration(node) && !may_run(tree, node)) {
            loop_remove(node);
        } else if (loop_is_counted(node) && loop_trips(tree, node) == 1) {
            next = node->first ? node->first : next;
            loop_unwrap(tree, node);
        } else if (loop_is_counted(node)) {
            prune_loops(tree, node);
            if (!node->first)
                loop_remove(node);
        }
    }
}

static bool is_needed(const loop_tree *tree, const loop_node *node, const bool *is_live) {
    for (int i = 0; i < node->instr.out_count; i++) {
        if (node->operands[i].kind != BIR_ACCESS || is_live[node->operands[i].tensor])
            return true;
    }
    return node->instr.out_count == 0 || !loop_is_pure(tree, node);
}

static bool *find_live_tensors(loop_tree *tree) {
    const bir_program *program = tree->program;
    bool *is_live = SCRATCH_NEW(&tree->memory, bool, program->tensors.count);
    for (size_t id = 0; id < program->tensors.count; id++)
        is_live[id] = program->tensors.items[id].input || program->tensors.items[id].output;
    size_t count = 0;
    LOOP_FOREACH_INSIDE (node, &tree->root)
        count++;
    const loop_node **nodes = SCRATCH_NEW(&tree->memory, const loop_node *, count);
    size_t last = count;
    LOOP_FOREACH_INSIDE (node, &tree->root)
        nodes[--last] = node;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++) {
            if (!loop_is_work(nodes[i]) || !is_needed(tree, nodes[i], is_live))
                continue;
            LOOP_FOREACH_OPERAND (operand, nodes[i]) {
                if (operand->kind == BIR_ACCESS && !is_live[operand->tensor])
                    grew = is_live[operand->tensor] = true;
            }
        }
    }
    return is_live;
}

static bool drop_dead_work(loop_tree *tree) {
    const bool *is_live = find_live_tensors(tree);
    bool dropped = false;
    for (loop_node *node = tree->root.first, *next; node; node = next) {
        next = loop_following(node, &tree->root);
        if (!loop_is_body(node) && !is_needed(tree, node, is_live)) {
            loop_remove(node);
            dropped = true;
        }
    }
    return dropped;
}

/* A matmul that is alone in writing its part of PSUM says so. */
static void mark_single_matmul(loop_tree *tree, loop_node *node) {
    loop_tile tile;
    if (node->instr.opcode != BIR_OP_MATMULT || loop_attrs(tree, node)->accumulation ||
        !loop_tile_at(tree, node, node->operands, &tile) || !loop_tile_writer(&tile))
        return;
    for (loop_node *loop = node->parent; loop != tile.declaration->parent; loop = loop->parent) {
        int64_t rows, columns;
        if (!loop_view_slopes(tree, loop_tile_writer(&tile), loop, &rows, &columns) ||
            (!rows && !columns) || loop_carries(tree, loop, tile.tensor))
            return;
    }
    bir_attrs attrs = *loop_attrs(tree, node);
    attrs.accumulation = BIR_ACCUMULATION_START;
    loop_set_attrs(tree, node, attrs);
}

/* Else each copy of the program would grow with every rewrite. */
static void drop_unused_tensors(loop_tree *tree) {
    bir_program *program = tree->program;
    uint32_t *numbers = SCRATCH_NEW(&tree->memory, uint32_t, program->tensors.count), kept = 0;
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind == BIR_ACCESS)
                numbers[operand->tensor] = true;
        }
    }
    for (size_t id = 0; id < program->tensors.count; id++) {
        bir_tensor tensor = program->tensors.items[id];
        if (numbers[id] || tensor.input || tensor.output)
            program->tensors.items[numbers[id] = kept++] = tensor;
    }
    program->tensors.count = kept;
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind == BIR_ACCESS)
                operand->tensor = numbers[operand->tensor];
        }
    }
}

void loop_tidy(loop_tree *tree) {
    drop_dead_work(tree);
    do {
        for (loop_node *function = tree->root.first; function; function = function->next) {
            prune_loops(tree, function);
            loop_localize(tree, function);
        }
    } while (drop_dead_work(tree));
    LOOP_FOREACH_INSIDE (node, &tree->root)
        mark_single_matmul(tree, node);
    drop_unused_tensors(tree);
}

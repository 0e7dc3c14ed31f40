#include "rewrite/obstacles.h"

#include "loop/edit.h"
#include "loop/effects.h"
#include "loop/kinds.h"
#include "loop/tiles/tile.h"

static rewrite_obstacle obstacle_at(loop_tree *tree, loop_node *node) {
    static const char *const fixed_loops = "The loops around this line keep their order";
    uint32_t source = node->instr.source;
    loop_tile tile;
    if (loop_is_declaration(node) &&
        (bir_is_in(tree->program, node->operands, BIR_SBUF) ||
         bir_is_in(tree->program, node->operands, BIR_PSUM)) &&
        !loop_tile_of(tree, node, &tile))
        return (rewrite_obstacle){source, "This tile keeps its shape",
                                  "it is read at a run-time offset, as a type of another size, or "
                                  "across the ends of its rows"};
    if (!loop_is_work(node) || loop_is_pure(tree, node) || !loop_is_counted(node->parent))
        return (rewrite_obstacle){0};
    if (loop_attrs(tree, node)->keep_order)
        return (rewrite_obstacle){source, fixed_loops, "it is under no_reorder"};
    if (effect_uses_reduction(tree->program, &node->instr))
        return (rewrite_obstacle){source, fixed_loops,
                                  "it carries on its engine's running reduction"};
    return (rewrite_obstacle){source, fixed_loops,
                              "it draws random numbers, or waits for another core or device"};
}

static void list(loop_tree *tree, void *context) {
    rewrite_obstacles *obstacles = context;
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        rewrite_obstacle found = obstacle_at(tree, node);
        if (found.what && !VEC_PUSH(obstacles, found))
            guard_no_memory(tree->memory.guard);
    }
}

bool rewrite_list_obstacles(const bir_program *normal, rewrite_obstacles *obstacles,
                            trn_error *error) {
    return loop_inspect(normal, list, obstacles, error);
}

/* An instruction is invariant if it does not use the loop's index, and touches only tensors that
 * the loop leaves alone, or declares and then builds with invariant instructions. Both start
 * hopeful, and are struck out until nothing changes. */
#include "loop/rewrites/invariants.h"

#include "loop/bounds.h"
#include "loop/effects.h"
#include "loop/kinds.h"
#include "loop/rewrites/distribute.h"

#define UNGROUPED UINT32_MAX

typedef struct tensor_state {
    loop_node *declaration; /* if it is in the loop */
    uint32_t group;
    bool varies;
} tensor_state;

typedef struct analysis {
    loop_tree *tree;
    loop_node *loop;
    tensor_state *tensors;
} analysis;

/* Returns false if nothing may leave. */
static bool start_hopeful(const analysis *a) {
    bool has_hope = false;
    a->loop->mark = UNGROUPED;
    LOOP_FOREACH_INSIDE (node, a->loop) {
        node->mark = node->parent->mark && loop_is_pure(a->tree, node) &&
                             !loop_node_varies(a->tree, node, a->loop)
                         ? UNGROUPED
                         : 0;
        if (loop_is_declaration(node) && !bir_is_in(a->tree->program, node->operands, BIR_DRAM))
            a->tensors[node->operands->tensor].declaration = node;
        if (!loop_is_work(node))
            continue;
        if (effect_is_hidden(&node->instr))
            return false;
        has_hope |= node->mark != 0;
        for (int i = 0; i < node->instr.out_count; i++) {
            tensor_state *written = &a->tensors[node->operands[i].tensor];
            written->varies |= node->operands[i].kind == BIR_ACCESS && !written->declaration;
        }
    }
    return has_hope;
}

/* Whether a tile can be finished before the loop, though `reader` stays. The eight banks of PSUM
 * are too few for that. */
static bool may_be_kept(const analysis *a, loop_node *declaration, const loop_node *reader) {
    uint32_t tensor = declaration->operands->tensor;
    for (const loop_node *later = loop_statement_in(declaration->parent, reader); later;
         later = later->next) {
        if (loop_overwrites(later, tensor))
            return false;
    }
    loop_tile tile;
    return loop_tensor(a->tree, tensor)->space == BIR_SBUF &&
           (declaration->parent == a->loop || loop_tile_of(a->tree, declaration, &tile));
}

/* Returns whether that strikes out a tensor. */
static bool stay(const analysis *a, loop_node *node) {
    bool changed = false;
    node->mark = 0;
    LOOP_FOREACH_OPERAND (operand, node) {
        tensor_state *state = &a->tensors[operand->tensor];
        if (operand->kind != BIR_ACCESS || state->varies || !state->declaration)
            continue;
        if (loop_writes(node, operand) || !may_be_kept(a, state->declaration, node))
            changed = state->varies = true;
    }
    return changed;
}

static bool must_stay(const analysis *a, const loop_node *node) {
    LOOP_FOREACH_OPERAND (operand, node) {
        if (operand->kind == BIR_ACCESS && a->tensors[operand->tensor].varies)
            return true;
    }
    return node->mark == 0;
}

static bool strike_out(const analysis *a, loop_node *statement, loop_reach reach) {
    bool changed = false, all_stay = false;
    LOOP_FOREACH (node, statement)
        all_stay |= reach == LOOP_WHOLE_STATEMENTS && loop_is_work(node) && must_stay(a, node);
    LOOP_FOREACH (node, statement) {
        if (loop_is_work(node) && (all_stay || must_stay(a, node)))
            changed |= stay(a, node);
    }
    return changed;
}

static bool shares_with_group(const analysis *a, const loop_node *node, uint32_t group) {
    LOOP_FOREACH_OPERAND (operand, node) {
        if (operand->kind == BIR_ACCESS && a->tensors[operand->tensor].group == group)
            return true;
    }
    return false;
}

static void join_group(const analysis *a, loop_node *node, uint32_t group) {
    node->mark = group;
    LOOP_FOREACH_OPERAND (operand, node) {
        if (operand->kind == BIR_ACCESS && a->tensors[operand->tensor].declaration)
            a->tensors[operand->tensor].group = group;
    }
}

static void grow_group(const analysis *a, uint32_t group) {
    for (bool grew = true; grew;) {
        grew = false;
        LOOP_FOREACH_INSIDE (node, a->loop) {
            if (loop_is_work(node) && node->mark == UNGROUPED &&
                shares_with_group(a, node, group)) {
                join_group(a, node, group);
                grew = true;
            }
        }
    }
}

uint32_t loop_mark_invariants(loop_tree *tree, loop_node *loop, loop_reach reach) {
    analysis a = {tree, loop,
                  SCRATCH_NEW(&tree->memory, tensor_state, tree->program->tensors.count + 1)};
    bool has_hope = start_hopeful(&a);
    for (bool changed = has_hope; changed;) {
        changed = false;
        for (loop_node *statement = loop->first; statement; statement = statement->next)
            changed |= strike_out(&a, statement, reach);
    }
    uint32_t groups = 0;
    LOOP_FOREACH_INSIDE (node, loop) {
        if (!has_hope || !loop_is_work(node)) {
            node->mark = 0;
        } else if (node->mark == UNGROUPED) {
            join_group(&a, node, ++groups);
            grow_group(&a, groups);
        }
    }
    return groups;
}

/* Whether a statement of `body` that is in the group, or is not, touches the tensor. */
static bool is_touched_by(const loop_node *body, uint32_t group, bool members, uint32_t tensor) {
    for (const loop_node *node = body->first; node; node = node->next) {
        if ((node->mark == group) == members &&
            (members ? loop_overwrites : loop_touches)(node, tensor))
            return true;
    }
    return false;
}

static bool is_repeated_by(loop_tree *tree, loop_node *loop, uint32_t group) {
    for (loop_node *statement = loop->first; statement; statement = statement->next) {
        if (statement->mark != group)
            continue;
        LOOP_FOREACH (node, statement) {
            if (loop_node_varies(tree, node, loop))
                return false;
            for (int i = 0; loop_is_work(node) && i < node->instr.out_count; i++) {
                if (!loop_holds(loop, loop_declaration_of(node, node->operands[i].tensor)))
                    return false;
            }
        }
    }
    return true;
}

/* Work that leaves a loop must still not run where the loop does not. */
static void guard_as_loop(loop_tree *tree, loop_node *node, const loop_node *loop) {
    const linear *spare = linear_plus(&tree->memory, loop_trip_value(tree, loop), -1);
    loop_guard(tree, node, loop->instr.predicate);
    if (!linear_is_at_least(&tree->memory, spare, 0))
        loop_guard(tree, node, loop_expression(tree, spare));
}

/* The group's work in `loop` is all in statements that hold nothing else. */
static void lift_statements(loop_tree *tree, loop_node *loop, uint32_t group) {
    loop_node *twin = is_repeated_by(tree, loop, group) ? NULL : loop_new_twin(tree, loop);
    for (loop_node *node = loop->first, *next; node; node = next) {
        next = node->next;
        if (!loop_is_declaration(node) || !is_touched_by(loop, group, true, node->operands->tensor))
            continue;
        if (twin && is_touched_by(loop, group, false, node->operands->tensor))
            loop_expand(tree, node, NULL);
        else
            node->mark = group;
    }
    if (twin)
        loop_move_before(twin, loop);
    for (loop_node *node = loop->first, *next; node; node = next) {
        next = node->next;
        if (node->mark != group)
            continue;
        if (twin) {
            loop_move_into(node, twin);
            continue;
        }
        loop_move_before(node, loop);
        if (loop_is_declaration(node))
            node->mark = 0;
        else
            guard_as_loop(tree, node, loop);
    }
    if (twin) {
        twin->mark = group;
        loop_adopt(tree, twin, loop);
    }
}

static bool holds_member(const loop_node *loop, uint32_t group) {
    LOOP_FOREACH_INSIDE (node, loop) {
        if (node->mark == group)
            return true;
    }
    return false;
}

void loop_move_group_out(loop_tree *tree, loop_node *loop, uint32_t group) {
    for (loop_node *node = loop->first, *next; node; node = next) {
        next = node->next;
        if (!loop_is_counted(node) || !holds_member(node, group))
            continue;
        loop_move_group_out(tree, node, group);
        if (!loop_skip_declarations(node->first))
            loop_remove(node);
    }
    lift_statements(tree, loop, group);
}

bool loop_move_invariants_out(loop_tree *tree, loop_node *loop, loop_reach reach) {
    uint32_t groups = loop_mark_invariants(tree, loop, reach);
    for (uint32_t group = 1; group <= groups; group++)
        loop_move_group_out(tree, loop, group);
    return groups > 0;
}

bool loop_hoist_everywhere(loop_tree *tree, loop_node *top) {
    bool moved = false;
    for (loop_node *node = top->first; node; node = node->next) {
        if (loop_is_body(node))
            moved |= loop_hoist_everywhere(tree, node);
        if (loop_is_counted(node))
            moved |= loop_move_invariants_out(tree, node, LOOP_WHOLE_STATEMENTS);
    }
    return moved;
}

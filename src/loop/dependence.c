/* Two accesses meet if the difference of their addresses can be 0. Each side gets its own copies of
 * the loops' indices, tied together as the relations say, and an index for each of its dims. */
#include "loop/dependence.h"

#include "loop/effects.h"
#include "loop/expressions.h"
#include "loop/simplify.h"
#include "loop/solve.h"

typedef struct query {
    loop_tree *tree;
    const loop_node *statements[2];
    const loop_relation *relations;
    size_t relation_count;
    uint32_t tensor;         /* the only one in question, or BIR_NONE */
    const loop_node **homes; /* by tensor: what makes a fresh instance each time, or the root */
} query;

/* A tile's home is the block that declares it before any use, and holds every use. */
static const loop_node **find_homes(loop_tree *tree) {
    const loop_node **homes =
        scratch_alloc(&tree->memory, tree->program->tensors.count, sizeof(void *));
    LOOP_FOREACH (node, &tree->root) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind != BIR_ACCESS)
                continue;
            const loop_node **home = &homes[operand->tensor];
            if (!*home && node->instr.opcode == BIR_OP_DECLARE && !node->instr.predicate)
                *home = node->parent;
            else if (!*home || !loop_holds(*home, node))
                *home = &tree->root;
        }
    }
    return homes;
}

static bool has_own_instances(query *q, uint32_t tensor) {
    for (const loop_relation *r = q->relations; r < q->relations + q->relation_count; r++) {
        if (r->direction == LOOP_SAME || r->first != r->second || q->tensor != BIR_NONE)
            continue;
        if (!q->homes)
            q->homes = find_homes(q->tree);
        if (loop_holds(r->first, q->homes[tensor]))
            return true;
    }
    return false;
}

/* One instruction's place in its loops. */
typedef struct instance {
    const linear_scope *indices;
    const linear_scope *trips; /* how many iterations of each loop have gone before */
} instance;

static const linear *any_of(scratch_arena *memory, const linear *least, const linear *most) {
    return linear_term(memory, 1, linear_new_index(memory, least, most));
}

/* The trip of `loop` for the second instruction, given the place of the first. */
static const linear *related_trip(const query *q, const loop_node *loop, const instance *first,
                                  const linear *last) {
    scratch_arena *memory = &q->tree->memory;
    bool holds_both =
        loop_holds(loop, q->statements[0]->parent) && loop_holds(loop, q->statements[1]->parent);
    loop_relation relation = {holds_both ? loop : NULL, loop, LOOP_SAME};
    for (size_t i = 0; i < q->relation_count; i++)
        relation = q->relations[i].second == loop ? q->relations[i] : relation;
    const linear *other =
        relation.first ? linear_look_up(first->trips, relation.first->block) : NULL;
    if (!other)
        return any_of(memory, &linear_zero, last);
    if (relation.direction == LOOP_SAME)
        return other;
    /* As a distance, so that the first's trip cancels where both addresses move alike. */
    const linear *room =
        relation.direction == LOOP_EARLIER ? linear_add(memory, last, other, -1) : other;
    return linear_add(memory, other, any_of(memory, &linear_one, room), -relation.direction);
}

static instance instance_of(const query *q, const loop_node *node, const instance *first) {
    if (!node)
        return (instance){0};
    instance outer = instance_of(q, node->parent, first);
    if (!loop_is_counted(node))
        return outer;
    scratch_arena *memory = &q->tree->memory;
    const bir_program *program = q->tree->program;
    const bir_block *body = loop_block(q->tree, node);
    const linear *last =
        linear_plus(memory, linear_trips(memory, program, outer.indices, node->block), -1);
    const linear *trip =
        first ? related_trip(q, node, first, last) : any_of(memory, &linear_zero, last);
    const linear *lower = linear_import(memory, program, outer.indices, body->lower);
    const linear *index = linear_add(memory, lower, trip, body->step);
    return (instance){linear_bind(memory, outer.indices, node->block, index),
                      linear_bind(memory, outer.trips, node->block, trip)};
}

/* Any byte that the access touches. */
static const linear *byte_of(loop_tree *tree, const instance *at, const bir_operand *access) {
    scratch_arena *memory = &tree->memory;
    const bir_pattern *pattern = bir_pattern_of(tree->program, access);
    const linear *element = linear_import(memory, tree->program, at->indices, pattern->offset_expr);
    element = linear_plus(memory, linear_simplify(memory, element), access->offset);
    for (const bir_dim *dim = pattern->dims; dim < pattern->dims + pattern->rank; dim++) {
        const linear *count = linear_import_count(memory, tree->program, at->indices, dim);
        const linear *step = any_of(memory, &linear_zero, linear_plus(memory, count, -1));
        element = linear_add(memory, element, step, dim->step);
    }
    int64_t size = bir_dtypes[access->dtype].bytes;
    return linear_add(memory, any_of(memory, &linear_zero, linear_constant(memory, size - 1)),
                      element, size);
}

static bool touches_all(const bir_program *program, const loop_node *node,
                        const bir_operand *access) {
    return node->instr.opcode == BIR_OP_DECLARE ||
           bir_pattern_of(program, access)->index_kind != BIR_INDEX_NONE;
}

static bool may_meet(query *q, const loop_node *a, const bir_operand *x, const loop_node *b,
                     const bir_operand *y) {
    const bir_program *program = q->tree->program;
    const bir_tensor *one = bir_tensor_of(program, x), *other = bir_tensor_of(program, y);
    bool by_hand =
        one->allocated && other->allocated && one->space == other->space && one->space != BIR_DRAM;
    if (one != other || has_own_instances(q, x->tensor))
        return by_hand;
    if (touches_all(program, a, x) || touches_all(program, b, y))
        return true;
    instance first = instance_of(q, a, NULL), second = instance_of(q, b, &first);
    const linear *distance =
        linear_add(&q->tree->memory, byte_of(q->tree, &first, x), byte_of(q->tree, &second, y), -1);
    return linear_may_be_zero(&q->tree->memory, distance);
}

static bool is_hidden(const loop_node *node) {
    return node->instr.opcode != BIR_OP_DECLARE && !loop_is_counted(node) &&
           effect_is_hidden(&node->instr);
}

static bool share_state(const bir_program *program, const loop_node *a, const loop_node *b) {
    const bir_instr *x = &a->instr, *y = &b->instr;
    return is_hidden(a) || is_hidden(b) ||
           (bir_attrs_of(program, x)->keep_order && bir_attrs_of(program, y)->keep_order) ||
           (effect_reads_reduction(program, x) && effect_uses_reduction(program, y)) ||
           (effect_reads_reduction(program, y) && effect_uses_reduction(program, x));
}

static bool is_in_question(const query *q, const bir_operand *operand) {
    return operand->kind == BIR_ACCESS && (q->tensor == BIR_NONE || operand->tensor == q->tensor);
}

static bool conflict(query *q, const loop_node *a, const loop_node *b) {
    LOOP_FOREACH_OPERAND (x, a) {
        LOOP_FOREACH_OPERAND (y, b) {
            if (is_in_question(q, x) && is_in_question(q, y) &&
                (loop_writes(a, x) || loop_writes(b, y)) && may_meet(q, a, x, b, y))
                return true;
        }
    }
    return q->tensor == BIR_NONE && share_state(q->tree->program, a, b);
}

static bool answer(query q, loop_node *first, loop_node *second) {
    LOOP_FOREACH (a, first) {
        if (q.tensor != BIR_NONE && (!loop_is_work(a) || !loop_touches(a, q.tensor)))
            continue;
        LOOP_FOREACH (b, second) {
            if (conflict(&q, a, b))
                return true;
        }
    }
    return false;
}

bool loop_may_depend(loop_tree *tree, loop_node *first, loop_node *second,
                     const loop_relation *relations, size_t relation_count) {
    query q = {tree, {first, second}, relations, relation_count, .tensor = BIR_NONE};
    return answer(q, first, second);
}

bool loop_is_parallel(loop_tree *tree, loop_node *loop) {
    return !loop_may_depend(tree, loop, loop, &(loop_relation){loop, loop, LOOP_EARLIER}, 1);
}

bool loop_carries(loop_tree *tree, loop_node *loop, uint32_t tensor) {
    loop_relation earlier = {loop, loop, LOOP_EARLIER};
    return answer((query){tree, {loop, loop}, &earlier, 1, .tensor = tensor}, loop, loop);
}

/* Turns a loop of short instructions into one pass of longer ones. The loop's index becomes the
 * outermost free dim of what each instruction streams, and a tile that the body declares gets room
 * for every trip. */
#include "bir/build.h"
#include "loop/effects.h"
#include "loop/range.h"
#include "loop/rewrites/access.h"
#include "loop/rewrites/rewrite.h"
#include "loop/substitute.h"

/* The longest instruction that it makes fills a PSUM bank with f32. */
enum { MOST_ELEMENTS = TARGET_PSUM_BANK_BYTES / sizeof(float) };

static bool declares(const loop_node *loop, uint32_t tensor) {
    for (const loop_node *node = loop->first; node; node = node->next) {
        if (loop_is_declaration(node) && node->operands->tensor == tensor)
            return true;
    }
    return false;
}

/* How many of its operands, from the first, it streams; the others are scalars. 0 if a further dim
 * would change what it means. */
static int streamed_operands(const bir_program *program, const loop_node *node) {
    const bir_attrs *attrs = bir_attrs_of(program, &node->instr);
    if (node->instr.out_count != 1 || node->instr.in_count == 0 || node->instr.index_count ||
        attrs->keep_order || effect_uses_reduction(program, &node->instr))
        return 0;
    switch (node->instr.opcode) {
    case BIR_OP_TENSOR_TENSOR:
        return node->instr.in_count == 2 ? 3 : 0;
    case BIR_OP_TENSOR_REDUCE:
        return attrs->axis < BIR_AXIS_XYZWC && attrs->axis - BIR_AXIS_X + 1 <
                                                   bir_pattern_of(program, &node->operands[1])->rank
                   ? 2
                   : 0;
    case BIR_OP_TENSOR_SCALAR_PTR:
        return attrs->is_scalar_tensor_tensor || attrs->is_tensor_tensor_scan ? 0 : 2;
    case BIR_OP_ACTIVATION:
    case BIR_OP_RECIPROCAL:
    case BIR_OP_TENSOR_COPY:
        return 2;
    default:
        return 0;
    }
}

static int64_t pitch_of(const bir_tensor *tile) {
    return (int64_t)(tile->partition_bytes / bir_dtypes[tile->dtype].bytes);
}

static bool is_same_access(const bir_operand *a, const bir_operand *b) {
    return a->pattern == b->pattern && a->offset == b->offset && a->dtype == b->dtype;
}

/* Whether the body writes the operand's tile: at all, or else through another access than this. */
static bool is_written(const loop_node *loop, const bir_operand *operand, bool elsewhere) {
    for (const loop_node *node = loop->first; node; node = node->next) {
        if (node->operands->tensor == operand->tensor &&
            !(elsewhere && is_same_access(node->operands, operand)))
            return true;
    }
    return false;
}

static bool is_fixed_scalar(loop_tree *tree, const loop_node *loop, const bir_operand *operand) {
    const bir_program *program = tree->program;
    if (operand->kind != BIR_ACCESS)
        return operand->kind == BIR_IMMEDIATE;
    return !bir_tensor_of(program, operand)->pinned && !is_written(loop, operand, false) &&
           !loop_varies(program, bir_pattern_of(program, operand)->offset_expr, loop->block);
}

/* Whether each trip can have its own copy of the tile. */
static bool can_widen(const bir_program *program, const bir_operand *operand, int64_t trips) {
    const bir_tensor *tile = bir_tensor_of(program, operand);
    return !bir_pattern_of(program, operand)->symbolic && operand->dtype == tile->dtype &&
           tile->blocks <= 1 && !tile->buffers && operand->offset < pitch_of(tile) &&
           pitch_of(tile) <= MOST_ELEMENTS / trips;
}

static bool can_stream(loop_tree *tree, const loop_node *loop, const loop_node *node,
                       const bir_operand *operand) {
    const bir_program *program = tree->program;
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    bir_dim dim;
    if (!loop_as_dim(tree, loop, node, operand, &dim) || bir_tensor_of(program, operand)->pinned ||
        pattern->elements > MOST_ELEMENTS / dim.count)
        return false;
    if (node->instr.opcode != BIR_OP_TENSOR_REDUCE &&
        pattern->elements != bir_pattern_of(program, node->operands)->elements)
        return false;
    if (declares(loop, operand->tensor))
        return can_widen(program, operand, dim.count);
    if (!loop_dim_stays_in_partition(program, operand, dim))
        return false;
    return !is_written(loop, operand, false) ||
           (!is_written(loop, operand, true) && (double)dim.step >= loop_free_span(pattern));
}

static bool can_vectorize(loop_tree *tree, const loop_node *loop, const loop_node *node) {
    int streamed = streamed_operands(tree->program, node);
    LOOP_FOREACH_OPERAND (operand, node) {
        if (operand < node->operands + streamed ? !can_stream(tree, loop, node, operand)
                                                : !is_fixed_scalar(tree, loop, operand))
            return false;
    }
    return streamed > 0;
}

/* Whether a tile that the loop declares is touched outside it, or in it before its declaration. */
static bool outlives_its_trip(loop_tree *tree, const loop_node *loop,
                              const loop_node *declaration) {
    bool is_open = false;
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        is_open = node == declaration || (is_open && node->parent == loop);
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind == BIR_ACCESS && operand->tensor == declaration->operands->tensor &&
                (!is_open || (loop_is_declaration(node) && node != declaration)))
                return true;
        }
    }
    return false;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    const bir_program *program = tree->program;
    int64_t trips = loop_fixed_trips(program, loop_block(tree, at.node));
    if (trips < 2 || !at.node->first)
        return "the loop may run only once";
    for (const loop_node *node = at.node->first; node; node = node->next) {
        if (node->instr.predicate ||
            !(loop_is_declaration(node) || streamed_operands(program, node)))
            return "the loop holds more than plain elementwise work and reductions";
    }
    for (const loop_node *node = at.node->first; node; node = node->next) {
        if (loop_is_declaration(node) ? !can_widen(program, node->operands, trips)
                                      : !can_vectorize(tree, at.node, node))
            return "its trips depend on one another, or no short access pattern covers them";
    }
    for (const loop_node *node = at.node->first; node; node = node->next) {
        if (loop_is_declaration(node) && outlives_its_trip(tree, at.node, node))
            return "a tile that it declares is used after its trip";
    }
    return NULL;
}

static void add_trips(loop_tree *tree, const loop_node *loop, const loop_node *node,
                      bir_operand *operand) {
    bir_dim dim;
    (void)loop_as_dim(tree, loop, node, operand, &dim);
    bool widens = declares(loop, operand->tensor);
    if (widens)
        dim.step = pitch_of(bir_tensor_of(tree->program, operand));
    loop_add_dim(tree->program, operand, dim, widens ? dim.count : 1);
}

static void apply(loop_tree *tree, loop_request at) {
    bir_program *program = tree->program;
    for (const loop_node *node = at.node->first; node; node = node->next) {
        for (int i = 0, count = streamed_operands(program, node); i < count; i++)
            add_trips(tree, at.node, node, &node->operands[i]);
    }
    for (loop_node *node = at.node->first; node; node = node->next) {
        if (!loop_is_declaration(node))
            continue;
        bir_tensor *tile = &program->tensors.items[node->operands->tensor];
        tile->partition_bytes *= (uint64_t)loop_fixed_trips(program, loop_block(tree, at.node));
        tile->shape = 0;
        *node->operands = bir_whole(program, node->operands->tensor);
    }
    loop_unwrap(tree, at.node);
}

const loop_rewrite loop_vectorize = {.name = "vectorize", .obstacle = obstacle, .apply = apply};

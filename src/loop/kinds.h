/* The kinds of instruction that rewrites can reshape, and making new ones. */
#ifndef TRNTUNE_LOOP_KINDS_H
#define TRNTUNE_LOOP_KINDS_H

#include "bir/build.h"
#include "loop/tree.h"

typedef enum loop_kind {
    LOOP_OTHER,
    LOOP_TRANSFER, /* a DMA that copies in element order */
    LOOP_DMA_TRANSPOSE,
    LOOP_ELEMENTWISE, /* it may also reduce its result */
    LOOP_COUNTING,    /* an iota or an affine select */
    LOOP_SCAN,
    LOOP_REDUCTION, /* over free dims */
    LOOP_MATMUL,
    LOOP_TRANSPOSE /* on the tensor engine */
} loop_kind;

loop_kind loop_kind_of(const loop_tree *tree, const loop_node *node);

/* Whether it has no effect but on its results, and depends on nothing but its operands. */
bool loop_is_pure(const loop_tree *tree, const loop_node *node);
bool loop_is_all_pure(const loop_tree *tree, loop_node *top);

/* Whether the operand is one value for each partition, or a number, and not a stream of elements.
 */
bool loop_is_scalar(const loop_tree *tree, const loop_node *node, const bir_operand *operand);

/* Whether the instruction needs what the operand held before. */
bool loop_reads(const loop_tree *tree, const loop_node *node, const bir_operand *operand);

/* A tensor_scalar that is nothing more. */
bool loop_is_tensor_scalar(const loop_tree *tree, const loop_node *node);

/* A matmul of two operands that both hold data, which a broadcast is not. */
bool loop_is_product(const loop_tree *tree, const loop_node *node);

/* Whether the instruction could reach this operand in PSUM. */
bool loop_may_use_psum(const loop_tree *tree, const loop_node *node, const bir_operand *operand);

static inline bool loop_is_float(const bir_operand *operand) {
    return bir_dtypes[operand->dtype].class == BIR_CLASS_FLOAT;
}

static inline bool loop_is_number(const bir_operand *operand, double value) {
    return operand->kind == BIR_IMMEDIATE && operand->value == value;
}

/* An instruction with one result, which is the first operand. */
typedef struct loop_operation {
    bir_opcode opcode;
    bir_attrs attrs;
    uint16_t in_count;
    bir_operand operands[4];
} loop_operation;

#define LOOP_NO_ATTRS \
    { .op0 = BIR_ALU_BYPASS }

/* These give it the source and the predicate of `neighbour`, and return it. */
loop_node *loop_add_before(loop_tree *tree, loop_node *neighbour, loop_operation operation);
loop_node *loop_add_after(loop_tree *tree, loop_node *neighbour, loop_operation operation);

/* Makes `node` that instruction, on whichever engine the backend likes. */
void loop_replace(loop_tree *tree, loop_node *node, loop_operation operation);

void loop_set_attrs(loop_tree *tree, loop_node *node, bir_attrs attrs);

#endif

/* Integer expressions of loop indices: offsets, edge-tile sizes, loop bounds and predicates.
 * They are interned, so equal expressions have equal ids, and constants fold as they are built. */
#ifndef TRNTUNE_BIR_EXPR_H
#define TRNTUNE_BIR_EXPR_H

#include "base/numeric.h"
#include "bir/program.h"

typedef enum bir_expr_op {
    BIR_EXPR_CONST,   /* `value` */
    BIR_EXPR_INDEX,   /* the index of the loop whose body is block `value` */
    BIR_EXPR_RUNTIME, /* known only on the chip; evaluates to 0 */
    BIR_EXPR_ADD,
    BIR_EXPR_MUL,
    BIR_EXPR_DIV, /* as Python's // and %; 0 for a divisor <= 0 */
    BIR_EXPR_MOD,
    BIR_EXPR_MIN,
    BIR_EXPR_MAX
} bir_expr_op;

static inline const bir_expr_node *bir_expr_at(const bir_program *program, bir_expr expr) {
    return intern_bytes(&program->exprs, expr);
}

static inline int64_t bir_expr_apply(bir_expr_op op, int64_t left, int64_t right) {
    switch (op) {
    case BIR_EXPR_ADD:
        return (int64_t)((uint64_t)left + (uint64_t)right);
    case BIR_EXPR_MUL:
        return (int64_t)((uint64_t)left * (uint64_t)right);
    case BIR_EXPR_DIV:
        return right > 0 ? floor_div(left, right) : 0;
    case BIR_EXPR_MOD:
        return right > 0 ? floor_mod(left, right) : 0;
    case BIR_EXPR_MIN:
        return MIN(left, right);
    default:
        return MAX(left, right);
    }
}

bir_expr bir_expr_const(bir_program *program, int64_t value);
bir_expr bir_expr_index(bir_program *program, uint32_t block);
bir_expr bir_expr_runtime(bir_program *program);
bir_expr bir_expr_binary(bir_program *program, bir_expr_op op, bir_expr left, bir_expr right);

/* left op constant */
bir_expr bir_expr_with(bir_program *program, bir_expr_op op, bir_expr left, int64_t constant);

/* `indices` holds the current index of each loop, by the number of its block. Overflow wraps. */
int64_t bir_expr_evaluate(const bir_program *program, bir_expr expr, const int64_t *indices);

#endif

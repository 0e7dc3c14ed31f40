/* The loops that an expression reads, and trip counts. */
#include "loop/range.h"

uint32_t loop_read_below(const bir_program *program, bir_expr expr, uint32_t limit) {
    const bir_expr_node *node = bir_expr_at(program, expr);
    if (node->op == BIR_EXPR_CONST)
        return BIR_NONE;
    if (node->op < BIR_EXPR_ADD) {
        uint32_t loop = node->op == BIR_EXPR_INDEX ? (uint32_t)node->value : LOOP_RUN_TIME;
        return loop < limit ? loop : BIR_NONE;
    }
    uint32_t left = loop_read_below(program, node->left, limit);
    uint32_t right = loop_read_below(program, node->right, limit);
    return left == BIR_NONE || right == BIR_NONE ? MIN(left, right) : MAX(left, right);
}

uint64_t loop_trip_count(int64_t lower, int64_t upper, int64_t step) {
    if (step > 0 && lower < upper)
        return ((uint64_t)upper - (uint64_t)lower - 1) / (uint64_t)step + 1;
    if (step < 0 && lower > upper)
        return ((uint64_t)lower - (uint64_t)upper - 1) / -(uint64_t)step + 1;
    return 0;
}

int64_t loop_fixed_trips(const bir_program *program, const bir_block *body) {
    const bir_expr_node *lower = bir_expr_at(program, body->lower);
    const bir_expr_node *upper = bir_expr_at(program, body->upper);
    if (lower->op != BIR_EXPR_CONST || upper->op != BIR_EXPR_CONST)
        return -1;
    uint64_t trips = loop_trip_count(lower->value, upper->value, body->step);
    return (int64_t)MIN(trips, INT64_MAX);
}

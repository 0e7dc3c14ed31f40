/* Evaluates expressions of loop indices, and remembers their values. */
#include "loop/indices.h"

#include "loop/range.h"

bool indices_init(loop_indices *indices, const bir_program *program) {
    size_t expr_count = intern_count(&program->exprs), loop_count = program->blocks.count + 1;
    indices->nodes = calloc(expr_count, sizeof *indices->nodes);
    indices->values = calloc(loop_count, sizeof *indices->values);
    indices->steps = calloc(loop_count, sizeof *indices->steps);
    if (!indices->nodes || !indices->values || !indices->steps)
        return false;
    for (size_t i = 0; i < loop_count; i++)
        indices->steps[i] = 1;
    for (bir_expr id = 0; id < expr_count; id++) {
        index_node *node = &indices->nodes[id];
        node->expr = *bir_expr_at(program, id);
        node->loop = loop_innermost_read(program, id) + 1;
    }
    return true;
}

void indices_free(loop_indices *indices) {
    free(indices->nodes);
    free(indices->values);
    free(indices->steps);
}

int64_t indices_compute(loop_indices *indices, index_node *node) {
    const bir_expr_node *expr = &node->expr;
    if (expr->op >= BIR_EXPR_ADD)
        node->value = bir_expr_apply(expr->op, indices_evaluate(indices, expr->left),
                                     indices_evaluate(indices, expr->right));
    else
        node->value = expr->op == BIR_EXPR_INDEX ? indices->values[node->loop] : expr->value;
    node->step = indices->steps[node->loop];
    return node->value;
}

uint64_t indices_trip_count(loop_indices *indices, const bir_block *body, int64_t *first) {
    *first = indices_evaluate(indices, body->lower);
    return loop_trip_count(*first, indices_evaluate(indices, body->upper), body->step);
}

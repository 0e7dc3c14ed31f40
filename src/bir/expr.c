/* Builds, folds and evaluates expressions. */
#include "bir/expr.h"

enum { MOST_OPERATORS = 4096 };

static bir_expr add_node(bir_program *program, bir_expr_node node) {
    return bir_intern(program, &program->exprs, &node, sizeof node);
}

bir_expr bir_expr_const(bir_program *program, int64_t value) {
    return add_node(program, (bir_expr_node){.op = BIR_EXPR_CONST, .value = value});
}

bir_expr bir_expr_index(bir_program *program, uint32_t block) {
    return add_node(program, (bir_expr_node){.op = BIR_EXPR_INDEX, .value = block});
}

bir_expr bir_expr_runtime(bir_program *program) {
    return add_node(program, (bir_expr_node){.op = BIR_EXPR_RUNTIME});
}

static bool is_identity(bir_expr_op op, int64_t right) {
    return op == BIR_EXPR_ADD ? right == 0
                              : right == 1 && (op == BIR_EXPR_MUL || op == BIR_EXPR_DIV);
}

static bool gives_zero(bir_expr_op op, int64_t right) {
    return (op == BIR_EXPR_MUL && right == 0) || (op == BIR_EXPR_MOD && right == 1);
}

bir_expr bir_expr_binary(bir_program *program, bir_expr_op op, bir_expr left, bir_expr right) {
    const bir_expr_node *a = bir_expr_at(program, left);
    const bir_expr_node *b = bir_expr_at(program, right);
    bool commutes = op != BIR_EXPR_DIV && op != BIR_EXPR_MOD;
    if (a->op == BIR_EXPR_CONST && b->op == BIR_EXPR_CONST)
        return bir_expr_const(program, bir_expr_apply(op, a->value, b->value));
    if (a->op == BIR_EXPR_CONST && commutes)
        return bir_expr_binary(program, op, right, left);
    if (b->op == BIR_EXPR_CONST) {
        const bir_expr_node *inner = bir_expr_at(program, a->right);
        if (is_identity(op, b->value))
            return left;
        if (gives_zero(op, b->value))
            return 0;
        if (commutes && a->op == op && inner->op == BIR_EXPR_CONST)
            return bir_expr_with(program, op, a->left, bir_expr_apply(op, inner->value, b->value));
    }
    uint32_t size = a->size + b->size + 1;
    if (size > MOST_OPERATORS)
        return bir_fail(program, "an index expression has more than 4096 operators");
    return add_node(program, (bir_expr_node){.op = op, .left = left, .right = right, .size = size});
}

bir_expr bir_expr_with(bir_program *program, bir_expr_op op, bir_expr left, int64_t constant) {
    return bir_expr_binary(program, op, left, bir_expr_const(program, constant));
}

int64_t bir_expr_evaluate(const bir_program *program, bir_expr expr, const int64_t *indices) {
    const bir_expr_node *node = bir_expr_at(program, expr);
    if (node->op == BIR_EXPR_INDEX)
        return indices[node->value];
    if (node->op < BIR_EXPR_ADD)
        return node->value;
    return bir_expr_apply(node->op, bir_expr_evaluate(program, node->left, indices),
                          bir_expr_evaluate(program, node->right, indices));
}

/* Imports expressions into the algebra, and exports them again. */
#include "loop/expressions.h"

const linear_scope *linear_bind(scratch_arena *memory, const linear_scope *outer, uint32_t loop,
                                const linear *index) {
    return scratch_copy(memory, &(linear_scope){outer, loop, index}, sizeof(linear_scope));
}

const linear *linear_look_up(const linear_scope *scope, uint32_t loop) {
    while (scope && scope->loop != loop)
        scope = scope->outer;
    return scope ? scope->index : NULL;
}

const linear *linear_trips(scratch_arena *memory, const bir_program *program,
                           const linear_scope *outer, uint32_t loop) {
    const bir_block *body = &program->blocks.items[loop];
    const linear *lower = linear_import(memory, program, outer, body->lower);
    const linear *upper = linear_import(memory, program, outer, body->upper);
    if (body->step == 0 || llabs(body->step / 2) > INT32_MAX || !linear_is_modest(lower, 1) ||
        !linear_is_modest(upper, 1))
        return linear_unknown(memory);
    const linear *span = linear_add(memory, upper, lower, -1);
    return linear_ceil_div(memory, linear_times(memory, span, body->step > 0 ? 1 : -1),
                           llabs(body->step));
}

const linear_scope *linear_enter(scratch_arena *memory, const bir_program *program,
                                 const linear_scope *outer, uint32_t loop) {
    const bir_block *body = &program->blocks.items[loop];
    const linear *first = linear_import(memory, program, outer, body->lower);
    const linear *steps = linear_plus(memory, linear_trips(memory, program, outer, loop), -1);
    const linear *last = linear_add(memory, first, steps, body->step);
    linear_atom *index = body->step > 0 ? linear_new_index(memory, first, last)
                                        : linear_new_index(memory, last, first);
    if (linear_is_modest(last, 1))
        index->multiple = common_divisor(first->multiple, body->step);
    index->loop = loop;
    return linear_bind(memory, outer, loop, linear_term(memory, 1, index));
}

const linear *linear_import(scratch_arena *memory, const bir_program *program,
                            const linear_scope *scope, bir_expr expr) {
    const bir_expr_node *node = bir_expr_at(program, expr);
    if (node->op == BIR_EXPR_CONST)
        return linear_constant(memory, node->value);
    if (node->op >= BIR_EXPR_ADD)
        return linear_apply(memory, node->op, linear_import(memory, program, scope, node->left),
                            linear_import(memory, program, scope, node->right));
    const linear *index =
        node->op == BIR_EXPR_INDEX ? linear_look_up(scope, (uint32_t)node->value) : NULL;
    return index ? index : linear_unknown(memory);
}

const linear *linear_import_count(scratch_arena *memory, const bir_program *program,
                                  const linear_scope *scope, const bir_dim *dim) {
    return dim->count_expr ? linear_import(memory, program, scope, dim->count_expr)
                           : linear_constant(memory, dim->count);
}

static bir_expr export_atom(bir_program *program, const linear_atom *x) {
    if (x->op == BIR_EXPR_INDEX)
        return bir_expr_index(program, x->loop);
    if (x->op == BIR_EXPR_RUNTIME)
        return bir_expr_runtime(program);
    bir_expr left = linear_export(program, x->left, true);
    return bir_expr_binary(program, x->op, left, linear_export(program, x->right, true));
}

bir_expr linear_export(bir_program *program, const linear *x, bool with_constant) {
    bir_expr sum = 0;
    LINEAR_FOREACH (part, x) {
        bir_expr product =
            bir_expr_with(program, BIR_EXPR_MUL, export_atom(program, part->atom), part->factor);
        sum = bir_expr_binary(program, BIR_EXPR_ADD, sum, product);
    }
    return with_constant ? bir_expr_with(program, BIR_EXPR_ADD, sum, x->constant) : sum;
}

static bool is_flat(const linear *x, const linear_atom *index) {
    int64_t slope;
    return linear_slope(x, index, &slope) && slope == 0;
}

bool linear_slope(const linear *x, const linear_atom *index, int64_t *slope) {
    *slope = linear_factor(x, index);
    LINEAR_FOREACH (part, x) {
        const linear_atom *atom = part->atom;
        if (atom->op == BIR_EXPR_RUNTIME ||
            (atom->op != BIR_EXPR_INDEX &&
             !(is_flat(atom->left, index) && is_flat(atom->right, index))))
            return false;
    }
    return true;
}

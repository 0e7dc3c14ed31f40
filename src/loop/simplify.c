/* Rebuilds a value from its innermost atoms outwards. */
#include "loop/simplify.h"

#include "loop/bounds.h"

static const linear *simplify_extreme(scratch_arena *memory, bir_expr_op op, const linear *x,
                                      const linear *y) {
    const linear *excess = linear_add(memory, x, y, -1);
    if (linear_is_at_most(memory, excess, 0))
        return op == BIR_EXPR_MIN ? x : y;
    if (linear_is_at_least(memory, excess, 0))
        return op == BIR_EXPR_MIN ? y : x;
    return linear_apply(memory, op, x, y);
}

static const linear *simplify_division(scratch_arena *memory, bir_expr_op op, const linear *x,
                                       int64_t divisor) {
    int64_t quotient = floor_div(MIN(linear_least(memory, x), x->high), divisor);
    if (!linear_is_at_most(memory, x, (quotient + 1) * divisor - 1))
        return (op == BIR_EXPR_DIV ? linear_floor_div : linear_mod)(memory, x, divisor);
    return op == BIR_EXPR_DIV ? linear_constant(memory, quotient)
                              : linear_plus(memory, x, -quotient * divisor);
}

static const linear *simplify_atom(scratch_arena *memory, const linear_atom *atom) {
    if (atom->op <= BIR_EXPR_RUNTIME)
        return linear_term(memory, 1, atom);
    const linear *x = linear_simplify(memory, atom->left);
    const linear *y = linear_simplify(memory, atom->right);
    if (linear_is_modest(x, 1) && linear_is_modest(y, 1)) {
        if (atom->op == BIR_EXPR_MIN || atom->op == BIR_EXPR_MAX)
            return simplify_extreme(memory, atom->op, x, y);
        if (atom->op != BIR_EXPR_MUL && y->count == 0 && y->constant > 0)
            return simplify_division(memory, atom->op, x, y->constant);
    }
    return linear_apply(memory, atom->op, x, y);
}

/* x // d * d + x % d is x. Merging two loops into one leaves such sums. */
static const linear *rejoin(scratch_arena *memory, const linear *sum) {
    LINEAR_FOREACH (part, sum) {
        const linear_atom *residue = part->atom;
        if (residue->op != BIR_EXPR_MOD || residue->right->count > 0)
            continue;
        linear_atom quotient = *residue;
        quotient.op = BIR_EXPR_DIV;
        int64_t factor = bir_expr_apply(BIR_EXPR_MUL, part->factor, residue->right->constant);
        if (factor == 0 || linear_factor(sum, &quotient) != factor)
            continue;
        const linear *rest = linear_add(memory, sum, linear_term(memory, factor, &quotient), -1);
        rest = linear_add(memory, rest, linear_term(memory, part->factor, residue), -1);
        return rejoin(memory, linear_add(memory, rest, residue->left, part->factor));
    }
    return sum;
}

const linear *linear_simplify(scratch_arena *memory, const linear *x) {
    const linear *sum = linear_constant(memory, x->constant);
    LINEAR_FOREACH (part, x)
        sum = linear_add(memory, sum, simplify_atom(memory, part->atom), part->factor);
    return rejoin(memory, sum);
}

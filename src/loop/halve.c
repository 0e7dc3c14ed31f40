/* Rebuilds a value with a narrower index in place of one, and of all that depend on it. */
#include "loop/halve.h"

typedef struct replacement {
    const linear_atom *index;
    const linear *value;
    const struct replacement *next;
} replacement;

typedef struct narrowing {
    scratch_arena *memory;
    const replacement *replaced;
    bool is_empty; /* some loop has no iteration left */
} narrowing;

static const linear *narrowed(narrowing *n, const linear *x);

static const linear *replace(narrowing *n, const linear_atom *index, const linear *least,
                             const linear *most) {
    const linear *value = least;
    n->is_empty |= least->low > most->high;
    if (!linear_equal(least, most)) {
        linear_atom *narrower = linear_new_index(n->memory, least, most);
        narrower->multiple = index->multiple;
        value = linear_term(n->memory, 1, narrower);
    }
    n->replaced =
        scratch_copy(n->memory, &(replacement){index, value, n->replaced}, sizeof(replacement));
    return value;
}

static const linear *narrowed_atom(narrowing *n, const linear_atom *atom) {
    for (const replacement *known = n->replaced; known; known = known->next) {
        if (known->index == atom)
            return known->value;
    }
    if (atom->height == 1)
        return linear_term(n->memory, 1, atom);
    const linear *left = narrowed(n, atom->left), *right = narrowed(n, atom->right);
    return atom->op == BIR_EXPR_INDEX ? replace(n, atom, left, right)
                                      : linear_apply(n->memory, atom->op, left, right);
}

static const linear *narrowed(narrowing *n, const linear *x) {
    const linear *sum = linear_constant(n->memory, x->constant);
    LINEAR_FOREACH (part, x)
        sum = linear_add(n->memory, sum, narrowed_atom(n, part->atom), part->factor);
    return sum;
}

/* An index of a fixed range, inside an atom of `x`. */
static const linear_atom *find_index(const linear *x, bool is_inside) {
    const linear_atom *found = NULL;
    for (int i = 0; !found && i < x->count; i++) {
        const linear_atom *atom = x->parts[i].atom;
        if (atom->height == 1)
            found = is_inside && atom->op == BIR_EXPR_INDEX ? atom : NULL;
        else if (!(found = find_index(atom->left, true)))
            found = find_index(atom->right, true);
    }
    return found;
}

static const linear *restricted(scratch_arena *memory, const linear *x, const linear_atom *index,
                                int64_t least, int64_t most) {
    narrowing n = {.memory = memory};
    replace(&n, index, linear_constant(memory, least), linear_constant(memory, most));
    x = narrowed(&n, x);
    return n.is_empty ? NULL : x;
}

bool linear_halve(scratch_arena *memory, const linear *x, const linear *halves[2]) {
    const linear_atom *index = find_index(x, false);
    if (!index || !linear_is_modest(x, 1) || !linear_is_modest(linear_term(memory, 1, index), 1))
        return false;
    int64_t step = MAX(index->multiple, 1);
    int64_t middle = index->low + (index->high - index->low) / step / 2 * step;
    halves[0] = restricted(memory, x, index, index->low, middle);
    halves[1] = restricted(memory, x, index, middle + step, index->high);
    return true;
}

/* Prints sums and their atoms. */
#include "loop/print.h"

#include <inttypes.h>

typedef struct printer {
    buffer *out;
    linear_namer *namer;
    void *context;
} printer;

static void print_sum(const printer *p, const linear *x);

static bool is_infix(const linear_atom *atom) {
    return atom->op == BIR_EXPR_MUL || atom->op == BIR_EXPR_DIV || atom->op == BIR_EXPR_MOD;
}

/* An operand of *, // or %. */
static void print_factor(const printer *p, const linear *x) {
    bool is_simple = x->count == 0 || (linear_is_atom(x) && !is_infix(x->parts[0].atom));
    buffer_add(p->out, is_simple ? "" : "(");
    print_sum(p, x);
    buffer_add(p->out, is_simple ? "" : ")");
}

static void print_atom(const printer *p, const linear_atom *atom) {
    const char *name = p->namer(p->context, atom);
    if (name || atom->op <= BIR_EXPR_RUNTIME) {
        buffer_add(p->out, name ? name : "?");
    } else if (is_infix(atom)) {
        print_factor(p, atom->left);
        buffer_add(p->out, atom->op == BIR_EXPR_MUL   ? " * "
                           : atom->op == BIR_EXPR_DIV ? " // "
                                                      : " % ");
        print_factor(p, atom->right);
    } else {
        buffer_add(p->out, atom->op == BIR_EXPR_MIN ? "min(" : "max(");
        print_sum(p, atom->left);
        buffer_add(p->out, ", ");
        print_sum(p, atom->right);
        buffer_add(p->out, ")");
    }
}

static uint64_t magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static void print_term(const printer *p, const linear_part *term) {
    bool is_wrapped = term->factor != 1 && is_infix(term->atom);
    buffer_add(p->out, is_wrapped ? "(" : "");
    print_atom(p, term->atom);
    buffer_add(p->out, is_wrapped ? ")" : "");
    if (magnitude(term->factor) != 1)
        buffer_format(p->out, " * %" PRIu64, magnitude(term->factor));
}

/* What is added comes before what is taken away: 300 - m * 128. */
static void print_sum(const printer *p, const linear *x) {
    static const char *const signs[2][2] = {{"", "-"}, {" + ", " - "}};
    int printed = 0;
    for (int negative = 0; negative < 2; negative++) {
        LINEAR_FOREACH (term, x) {
            if ((term->factor < 0) != negative)
                continue;
            buffer_add(p->out, signs[printed++ > 0][negative]);
            print_term(p, term);
        }
        if ((x->constant != 0 || x->count == 0) && (x->constant < 0) == negative)
            buffer_format(p->out, "%s%" PRIu64, signs[printed++ > 0][negative],
                          magnitude(x->constant));
    }
}

void linear_print(buffer *out, const linear *x, linear_namer *namer, void *context) {
    print_sum(&(printer){out, namer, context}, x);
}

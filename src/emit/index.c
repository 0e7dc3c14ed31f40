// Index arithmetic, printed as a person would write it.
#include "emit/writer.h"

#include "loop/range.h"

const linear *emit_value(emit_writer *w, bir_expr expr) {
    const linear **value = &w->expressions[expr].value;
    if (!*value) {
        uint32_t loop = loop_innermost_read(w->program, expr);
        *value = linear_import(&w->lasting, w->program,
                               loop == BIR_NONE ? NULL : w->loops[loop].scope, expr);
    }
    return *value;
}

const linear *emit_count_of(emit_writer *w, const bir_dim *dim) {
    return dim->count_expr ? emit_value(w, dim->count_expr)
                           : linear_constant(&w->working, dim->count);
}

const linear *emit_offset_of(emit_writer *w, const bir_operand *access) {
    bir_expr offset = bir_pattern_of(w->program, access)->offset_expr;
    return linear_plus(&w->working, emit_value(w, offset), access->offset);
}

static bool is_infix(const linear_atom *atom) {
    return atom->op == BIR_EXPR_MUL || atom->op == BIR_EXPR_DIV || atom->op == BIR_EXPR_MOD;
}

// An operand of *, // or %.
static const char *factor_text(emit_writer *w, const linear *x) {
    bool is_simple = x->count == 0 || (linear_is_atom(x) && !is_infix(x->parts[0].atom));
    return emit_format(w, is_simple ? "%s" : "(%s)", emit_index_text(w, x));
}

static const char *atom_text(emit_writer *w, const linear_atom *atom) {
    for (const emit_variable *variable = w->variables; variable; variable = variable->outer)
        if (linear_factor(variable->value, atom))
            return variable->name;
    switch (atom->op) {
    case BIR_EXPR_INDEX:
        return w->loops[atom->loop].name ? w->loops[atom->loop].name : "index";
    case BIR_EXPR_MIN:
    case BIR_EXPR_MAX:
        return emit_format(w, "%s(%s, %s)", atom->op == BIR_EXPR_MIN ? "min" : "max",
                           emit_index_text(w, atom->left), emit_index_text(w, atom->right));
    case BIR_EXPR_MUL:
    case BIR_EXPR_DIV:
    case BIR_EXPR_MOD:
        return emit_format(w, "%s %s %s", factor_text(w, atom->left),
                           atom->op == BIR_EXPR_MUL   ? "*"
                           : atom->op == BIR_EXPR_DIV ? "//"
                                                      : "%",
                           factor_text(w, atom->right));
    default:
        emit_fail(w, "an index is known only at run time");
        return "";
    }
}

static const char *with_part(emit_writer *w, const char *text, bool negative, const char *part) {
    const char *sign = *text ? (negative ? " - " : " + ") : (negative ? "-" : "");
    return emit_format(w, "%s%s%s", text, sign, part);
}

static const char *with_term(emit_writer *w, const char *text, const linear_part *term) {
    const char *part = atom_text(w, term->atom);
    if (term->factor != 1 && is_infix(term->atom))
        part = emit_format(w, "(%s)", part);
    if (llabs(term->factor) != 1)
        part = emit_format(w, "%s * %lld", part, llabs(term->factor));
    return with_part(w, text, term->factor < 0, part);
}

// What is added comes before what is taken away: 300 - m * 128.
const char *emit_index_text(emit_writer *w, const linear *x) {
    const char *text = "";
    for (int negative = 0; negative < 2; negative++) {
        LINEAR_FOREACH (term, x)
            if ((term->factor < 0) == negative)
                text = with_term(w, text, term);
        if (x->constant != 0 && (x->constant < 0) == negative)
            text = with_part(w, text, negative, emit_format(w, "%lld", llabs(x->constant)));
    }
    return *text ? text : "0";
}

const char *emit_expression_text(emit_writer *w, bir_expr expr) {
    return emit_index_text(w, emit_value(w, expr));
}

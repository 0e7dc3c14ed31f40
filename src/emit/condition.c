/* The condition under which an instruction runs, as Python. */
#include "emit/writer.h"

#include "base/numeric.h"
#include "loop/bounds.h"

/* x >= 0, with what is taken away moved to the other side. */
static const char *comparison_text(emit_writer *w, const linear *x, bool is_equality) {
    scratch_arena *memory = &w->working;
    is_equality |= linear_is_at_most(memory, x, 0);
    const linear *added = &linear_zero;
    LINEAR_FOREACH (part, x) {
        if (part->factor > 0)
            added = linear_add(memory, added, linear_term(memory, part->factor, part->atom), 1);
    }
    if (added->count > 0)
        return emit_format(w, "%s %s %s", emit_index_text(w, added), is_equality ? "==" : ">=",
                           emit_index_text(w, linear_add(memory, added, x, -1)));
    const linear *taken = linear_plus(memory, linear_times(memory, x, -1), x->constant);
    return emit_format(w, "%s %s %s", emit_index_text(w, taken), is_equality ? "==" : "<",
                       emit_index_text(w, linear_constant(memory, x->constant + !is_equality)));
}

static const linear *sum_of(emit_writer *w, bir_expr one, bir_expr other) {
    return linear_add(&w->working, emit_value(w, one), emit_value(w, other), 1);
}

static const char *predicate_text(emit_writer *w, bir_expr predicate, bool is_within_and) {
    const bir_expr_node *node = bir_expr_at(w->program, predicate);
    if (node->op != BIR_EXPR_MIN && node->op != BIR_EXPR_MAX)
        return comparison_text(w, emit_value(w, predicate), false);
    bool is_and = node->op == BIR_EXPR_MIN;
    if (is_and && linear_is(sum_of(w, node->left, node->right), 0))
        return comparison_text(w, emit_value(w, node->left), true);
    const char *left = predicate_text(w, node->left, is_and);
    const char *both = emit_format(w, "%s %s %s", left, is_and ? "and" : "or",
                                   predicate_text(w, node->right, is_and));
    return is_within_and && !is_and ? emit_format(w, "(%s)", both) : both;
}

/* The program skips an instruction whose tile is empty, which NKI refuses. */
static const char *fullness_text(emit_writer *w, const bir_instr *instr) {
    const char *condition = "";
    bir_expr tested[4 * BIR_MAX_RANK];
    size_t count = 0;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_pattern *pattern = bir_pattern_of(w->program, &bir_outs(w->program, instr)[i]);
        for (int d = 0; d < pattern->rank; d++) {
            size_t earlier = 0;
            while (earlier < count && tested[earlier] != pattern->dims[d].count_expr)
                earlier++;
            const linear *size = emit_count_of(w, &pattern->dims[d]);
            if (earlier < count || emit_is_within(w, instr, size, 1, INT64_MAX))
                continue;
            if (count < COUNT_OF(tested))
                tested[count++] = pattern->dims[d].count_expr;
            condition = emit_format(w, "%s%s%s > 0", condition, *condition ? " and " : "",
                                    emit_index_text(w, size));
        }
    }
    return condition;
}

const char *emit_condition(emit_writer *w, const bir_instr *instr) {
    const char *fullness = instr->opcode == BIR_OP_DECLARE ? "" : fullness_text(w, instr);
    if (!instr->predicate)
        return fullness;
    return emit_format(w, "%s%s%s", predicate_text(w, instr->predicate, *fullness),
                       *fullness ? " and " : "", fullness);
}

static bool negates(emit_writer *w, bir_expr one, bir_expr other) {
    const bir_expr_node *a = bir_expr_at(w->program, one), *b = bir_expr_at(w->program, other);
    if (a->op >= BIR_EXPR_MIN && b->op >= BIR_EXPR_MIN && a->op != b->op)
        return negates(w, a->left, b->left) && negates(w, a->right, b->right);
    return linear_is(sum_of(w, one, other), -1);
}

bool emit_are_opposite(emit_writer *w, const bir_instr *one, const bir_instr *other) {
    return one->predicate && other->predicate && negates(w, one->predicate, other->predicate) &&
           !*fullness_text(w, one) && !*fullness_text(w, other);
}

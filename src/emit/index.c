/* The program's expressions, in the index algebra and as Python. */
#include "emit/writer.h"

#include "loop/print.h"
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

static const char *name_of(void *context, const linear_atom *atom) {
    emit_writer *w = context;
    for (const emit_variable *variable = w->variables; variable; variable = variable->outer)
        if (linear_factor(variable->value, atom))
            return variable->name;
    if (atom->op == BIR_EXPR_RUNTIME)
        emit_fail(w, "an index is known only at run time");
    if (atom->op != BIR_EXPR_INDEX)
        return NULL;
    return w->loops[atom->loop].name ? w->loops[atom->loop].name : "index";
}

const char *emit_index_text(emit_writer *w, const linear *x) {
    buffer text = {0};
    linear_print(&text, x, name_of, w);
    if (text.failed)
        emit_fail(w, "out of memory");
    const char *kept = emit_format(w, "%s", buffer_text(&text));
    buffer_free(&text);
    return kept;
}

const char *emit_expression_text(emit_writer *w, bir_expr expr) {
    return emit_index_text(w, emit_value(w, expr));
}

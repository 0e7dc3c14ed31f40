/* The program's expressions, in the index algebra and as Python. */
#include "emit/writer.h"

#include "loop/bounds.h"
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

/* What is not negative where the instruction runs; NULL if it always does. */
static const linear *guard_of(emit_writer *w, const bir_instr *instr) {
    const linear *guard = NULL;
    for (;;) {
        if (instr->predicate) {
            const linear *own = emit_value(w, instr->predicate);
            guard = guard ? linear_min(&w->working, guard, own) : own;
        }
        uint32_t owner = w->program->blocks.items[instr->block].owner;
        if (owner == BIR_NONE)
            return guard;
        instr = &w->program->instrs.items[owner];
    }
}

static bool is_at_least(emit_writer *w, const bir_instr *instr, const linear *x, int64_t least) {
    scratch_arena *memory = &w->working;
    if (linear_is_at_least(memory, x, least))
        return true;
    const linear *guard = guard_of(w, instr);
    const linear *shortfall = linear_plus(memory, linear_times(memory, x, -1), least - 1);
    return guard && linear_is_at_most(memory, linear_min(memory, guard, shortfall), -1);
}

bool emit_is_within(emit_writer *w, const bir_instr *instr, const linear *x, int64_t least,
                    int64_t most) {
    return is_at_least(w, instr, x, least) &&
           (most == INT64_MAX || is_at_least(w, instr, linear_times(&w->working, x, -1), -most));
}

const linear *emit_offset_of(emit_writer *w, const emit_use *use, const linear **block) {
    scratch_arena *memory = &w->working;
    const bir_operand *access = use->operand;
    const bir_tensor *tensor = bir_tensor_of(w->program, access);
    bir_expr moving = bir_pattern_of(w->program, access)->offset_expr;
    const linear *all = linear_plus(memory, emit_value(w, moving), access->offset);
    if (tensor->blocks <= 1)
        return all;
    int64_t size = tensor->partitions *
                   (int64_t)MAX(tensor->partition_bytes / bir_dtypes[access->dtype].bytes, 1);
    const linear *which = linear_constant(memory, floor_div(all->constant, size));
    LINEAR_FOREACH (term, all)
        which = linear_add(memory, which, linear_term(memory, 1, term->atom), term->factor / size);
    const linear *rest = linear_add(memory, all, which, -size);
    if (!emit_is_within(w, use->instr, rest, 0, size - 1)) {
        which = linear_add(memory, which, linear_floor_div(memory, rest, size), 1);
        rest = linear_mod(memory, rest, size);
    }
    if (block)
        *block = which;
    return rest;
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

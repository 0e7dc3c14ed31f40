/* Prints terms in order, each under its number: "t2: f32[m, n] = dot(t0, t1) over [k]". */
#include "lower/formula/print.h"

#include "bir/fields.h"
#include "lower/formula/storage.h"

#include <inttypes.h>

void formula_print_buffer(buffer *out, const graph *g, uint32_t array) {
    buffer_format(out, "%s.%u", g->nodes[storage_buffer_node(g, array)].origin.variable, array);
}

static void print_axis(buffer *out, const formula *f, const char *before, int axis) {
    char name[AXIS_NAME_SIZE];
    formula_axis_name(f, axis, name);
    buffer_format(out, "%s%s", before, name);
}

static void print_axes(buffer *out, const formula *f, const char *before, axis_set axes) {
    buffer_format(out, "%s[", before);
    FOR_AXES (axis, axes)
        print_axis(out, f, axis == axis_first(axes) ? "" : ", ", axis);
    buffer_add(out, "]");
}

static void print_affine(buffer *out, const formula *f, const affine *function) {
    axis_set axes = affine_axes(function);
    FOR_AXES (axis, axes) {
        int64_t step = function->step[axis];
        bool is_first = axis == axis_first(axes);
        print_axis(out, f, step < 0 ? (is_first ? "-" : " - ") : (is_first ? "" : " + "), axis);
        if (llabs(step) != 1)
            buffer_format(out, " * %lld", llabs(step));
    }
    if (!axes)
        buffer_format(out, "%" PRId64, function->constant);
    else if (function->constant)
        buffer_format(out, " %c %lld", function->constant < 0 ? '-' : '+',
                      llabs(function->constant));
}

static void print_element(buffer *out, const graph *g, const formula *f, uint32_t array,
                          const affine *index, const term *offset, int64_t unit) {
    formula_print_buffer(out, g, array);
    buffer_add(out, "[");
    print_affine(out, f, index);
    if (offset)
        buffer_format(out, " + t%d * %" PRId64, offset->id, unit);
    buffer_add(out, "]");
}

static const char *name_of(const term *t) {
    static const char *const kinds[] = {[TERM_IOTA] = "iota",
                                        [TERM_CAST] = "cast",
                                        [TERM_BITCAST] = "bitcast",
                                        [TERM_RECIPROCAL] = "reciprocal",
                                        [TERM_SELECT] = "select",
                                        [TERM_MASK] = "mask",
                                        [TERM_REDUCE] = "reduce",
                                        [TERM_DOT] = "dot",
                                        [TERM_TAKE] = "take",
                                        [TERM_MICROSCALED] = "microscaled",
                                        [TERM_WINDOW] = "window",
                                        [TERM_JOIN] = "join",
                                        [TERM_PAD] = "pad",
                                        [TERM_SCAN] = "scan",
                                        [TERM_TOP_VALUES] = "top_values",
                                        [TERM_TOP_INDICES] = "top_indices"};
    return t->kind == TERM_FUNCTION ? bir_func_names[t->op]
           : t->kind == TERM_BINARY ? bir_alu_names[t->op]
                                    : kinds[t->kind];
}

static void print_operation(buffer *out, const formula *f, const term *t) {
    buffer_format(out, "%s(", name_of(t));
    for (int i = 0; i < TERM_ARGS && t->arg[i]; i++) {
        buffer_format(out, "%st%d", i ? ", " : "", t->arg[i]->id);
        if (t->kind == TERM_JOIN && t->parts[i] != NO_AXIS)
            print_axis(out, f, " over ", t->parts[i]);
    }
    if (t->index) {
        buffer_add(out, t->kind == TERM_MASK ? " if " : t->kind == TERM_WINDOW ? " at " : "");
        print_affine(out, f, t->index);
        buffer_add(out, t->kind == TERM_MASK ? " >= 0" : "");
    }
    if (t->kind == TERM_MASK || t->kind == TERM_PAD || t->kind == TERM_SCAN) {
        buffer_add(out, t->kind == TERM_MASK ? " else " : ", ");
        bir_format_real(out, t->value);
    }
    buffer_add(out, ")");
    if (t->kind == TERM_REDUCE || t->kind == TERM_SCAN)
        buffer_format(out, " by %s", bir_alu_names[t->op]);
    if (t->bound && t->kind != TERM_JOIN)
        print_axes(out, f, " over ", t->bound);
    if (t->kind >= TERM_JOIN && t->axis != NO_AXIS)
        print_axis(out, f, " along ", t->axis);
    if (t->kind == TERM_PAD)
        buffer_format(out, " from %" PRId64, t->unit);
}

static void print_term(buffer *out, const graph *g, const formula *f, const term *t) {
    buffer_format(out, "  t%d: ", t->id);
    print_axes(out, f, bir_dtypes[t->dtype].short_name, t->axes);
    buffer_add(out, " = ");
    if (t->kind == TERM_CONSTANT)
        bir_format_real(out, t->value);
    else if (t->kind == TERM_LOAD)
        print_element(out, g, f, t->buffer, t->index, t->arg[0], t->unit);
    else
        print_operation(out, f, t);
    buffer_add(out, "\n");
}

void formula_print(buffer *out, const graph *g, const formula *f) {
    buffer_add(out, "formula");
    for (int axis = 0; axis < f->axis_count; axis++) {
        print_axis(out, f, axis ? ", " : " over ", axis);
        buffer_format(out, " < %" PRId64, f->extent[axis]);
    }
    buffer_add(out, ":\n");
    for (int i = 0; i < f->term_count; i++)
        print_term(out, g, f, f->terms[i]);
    for (const formula_store *store = f->stores; store < f->stores + f->store_count; store++) {
        buffer_add(out, "  ");
        print_element(out, g, f, store->buffer, &store->index, store->offset, store->unit);
        buffer_format(out, " = t%d as %s\n", store->value->id, bir_dtypes[store->dtype].short_name);
    }
}

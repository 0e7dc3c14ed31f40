#include "lift/terms.h"

#include "bir/describe.h"

#include <stdio.h>

/* A formula that takes in a new part with every iteration soon has more. */
enum { MOST_LEAVES = 192, MOST_TERMS = 1 << 12 };

_Static_assert(sizeof(lift_term) == 24 + LIFT_MOST_OPERANDS * sizeof(void *),
               "lift_term must hold no padding");

void lift_fail(lifter *l, const char *format, ...) {
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    bir_label place = bir_source_place(l->program, l->source);
    l->context.file = place.text[0] ? GRAPH_FORMAT(&l->context, "%s", place.text) : "the kernel";
    graph_fail(&l->context, "%s", cause);
}

void lift_forget(lifter *l) {
    scratch_clear(&l->working);
    while (l->dropped.count > 0)
        free(l->dropped.items[--l->dropped.count]);
}

const lift_term *lift_intern(lifter *l, lift_term term) {
    term.leaves = term.kind == LIFT_LOAD || term.kind == LIFT_INDEX;
    term.reductions = lift_binds_axes(&term);
    for (int i = 0; i < term.operand_count; i++) {
        term.leaves += term.operands[i]->leaves;
        term.reductions += term.operands[i]->reductions;
    }
    uint32_t id = intern_add(&l->terms, &term, sizeof term);
    if (id == INTERN_NONE ||
        (id == l->term_sources.count && !VEC_PUSH(&l->term_sources, l->source)))
        lift_fail(l, "out of memory");
    if (term.leaves > MOST_LEAVES || term.reductions > MOST_LEAVES || id > MOST_TERMS)
        lift_fail(l, "its formula is another in each iteration");
    return intern_bytes(&l->terms, id);
}

uint32_t lift_source_of(const lifter *l, const lift_term *term) {
    return l->term_sources.items[intern_find(&l->terms, term, sizeof *term)];
}

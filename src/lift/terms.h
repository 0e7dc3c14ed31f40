/* Formulas without their indices. They are interned, so tiles that are computed alike share one. */
#ifndef TRNTUNE_LIFT_TERMS_H
#define TRNTUNE_LIFT_TERMS_H

#include "base/scratch.h"
#include "bir/program.h"
#include "graph/context.h"

enum { LIFT_MOST_OPERANDS = 4 };

typedef enum lift_kind {
    LIFT_CONSTANT,
    LIFT_LOAD,     /* a leaf: an element of the tensor `code` */
    LIFT_INDEX,    /* a leaf: its own position */
    LIFT_ROUND,    /* to the term's dtype */
    LIFT_FUNCTION, /* `code` is a bir_func */
    LIFT_ALU,      /* `code` is a bir_alu */
    LIFT_PRODUCT,  /* of the tensor engine */
    LIFT_SELECT,   /* condition, yes, no */
    LIFT_REDUCE,   /* by the bir_alu `code`; Bypass makes a set of stores, and Average a sample */
    LIFT_SCAN,     /* a, b, initial, position: h[position] of h[t] = a[t] * h[t - 1] + b[t] */
    LIFT_STORE     /* position, value */
} lift_kind;

/* Interned byte by byte, so it must hold no padding. */
typedef struct lift_term {
    double number; /* of a constant; the slope of Prelu */
    const struct lift_term *operands[LIFT_MOST_OPERANDS];
    uint32_t code;
    uint8_t kind;  /* lift_kind */
    uint8_t dtype; /* the narrowest that is known to hold it */
    uint8_t operand_count;
    bool is_whole; /* an integer */
    /* In its tree. Both are numbered in post-order, and a scan counts as a reduction. */
    int32_t leaves, reductions;
} lift_term;

/* What all parts of the lift share. Each failure is a jump, through the graph's context. */
typedef struct lifter {
    graph_context context;
    const bir_program *program;
    uint32_t source;       /* of the instruction at hand */
    scratch_arena working; /* cleared after each instruction */
    VEC(void *) dropped;   /* kept values, which may be in use until then */
    intern_table terms;
    VEC(uint32_t) term_sources; /* where each was first made */
} lifter;

_Noreturn void lift_fail(lifter *l, const char *format, ...) PRINTF_LIKE(2);

/* Clears the working memory, and frees what was dropped. */
void lift_forget(lifter *l);

/* Fills in the counts. */
const lift_term *lift_intern(lifter *l, lift_term term);
uint32_t lift_source_of(const lifter *l, const lift_term *term);

static inline bool lift_binds_axes(const lift_term *term) {
    return term->kind == LIFT_REDUCE || term->kind == LIFT_SCAN;
}

static inline bool lift_is(const lift_term *term, lift_kind kind, uint32_t code) {
    return term->kind == kind && term->code == code;
}

static inline bool lift_is_number(const lift_term *term, double number) {
    return term->kind == LIFT_CONSTANT && term->number == number;
}

#endif

/* What a run can see go wrong with the values that it was given. */
#ifndef TRNTUNE_BIR_FAULT_H
#define TRNTUNE_BIR_FAULT_H

#include "bir/describe.h"

typedef enum bir_fault_kind {
    BIR_FAULT_NAN,      /* made from operands that hold none */
    BIR_FAULT_INFINITY, /* made from finite operands */
    BIR_FAULT_RANGE,    /* an activation's operand is outside its valid range */
    BIR_FAULT_INDEX     /* a run-time index leads outside its tensor */
} bir_fault_kind;

typedef struct bir_fault {
    bir_fault_kind kind;
    uint32_t instr;
    uint32_t tensor;    /* that an index is into */
    double value;       /* the operand or the index */
    double least, most; /* what would have been valid */
} bir_fault;

/* In program order, with one of a kind for each source line. */
typedef VEC(bir_fault) bir_faults;

/* "file:line", or the instruction's name where that is not known. */
bir_label bir_fault_place(const bir_program *program, const bir_fault *fault);

/* What happened and how to mend it, without the place. */
bir_label bir_fault_text(const bir_program *program, const bir_fault *fault);

#endif

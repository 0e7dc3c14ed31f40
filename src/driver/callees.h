/* The NKI kernels that a graph calls, as --kernel names them. */
#ifndef TRNTUNE_DRIVER_CALLEES_H
#define TRNTUNE_DRIVER_CALLEES_H

#include "driver/settings.h"

typedef struct callee {
    uint64_t key; /* of its name and its operands' shapes */
    bir_program *loops;
} callee;

typedef VEC(callee) callees;

/* Traces each kernel that `g` calls, once for each list of shapes. The caller frees `traced`, even
 * on failure. */
bool callees_trace(const graph *g, const compile_settings *settings, const target *chip,
                   callees *traced, trn_error *error);

/* A lower_kernel_finder, whose context is a `callees`. */
const bir_program *callees_find(void *traced, const graph *g, const graph_node *call,
                                trn_error *error);
void callees_free(callees *traced);

#endif

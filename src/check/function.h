/* A reference that is a function of .npy files in a folder. */
#ifndef TRNTUNE_CHECK_FUNCTION_H
#define TRNTUNE_CHECK_FUNCTION_H

#include "check/comparison.h"
#include "trntune/check.h"

typedef struct check_function {
    trn_reference_fn *call;
    void *context;
    const check_parameters *parameters;
} check_function;

/* It points to `function`. */
check_reference check_function_reference(check_function *function);

#endif

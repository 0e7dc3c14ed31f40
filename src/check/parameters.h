/* What a program does with each parameter, which says what values it may be given. */
#ifndef TRNTUNE_CHECK_PARAMETERS_H
#define TRNTUNE_CHECK_PARAMETERS_H

#include "base/npy.h"
#include "bir/program.h"

typedef struct check_parameter {
    npy_array form; /* with no data */
    bir_dtype dtype;
    bool is_weight;     /* one side of matmuls, so its scale sets that of their sums */
    bool is_index;      /* it picks rows or elements */
    double least, most; /* infinite if any value of the type will do */
} check_parameter;

typedef VEC(check_parameter) check_parameters;

bool check_parameters_of(const bir_program *program, check_parameters *parameters,
                         trn_error *error);

#endif

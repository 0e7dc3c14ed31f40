/* The ALU operators and the activation functions, over rows of numbers. */
#ifndef TRNTUNE_BIR_INTERPRET_ARITHMETIC_H
#define TRNTUNE_BIR_INTERPRET_ARITHMETIC_H

#include "bir/attrs.h"
#include "bir/dtype.h"

#include <stddef.h>

static inline bool alu_is_bitwise(bir_alu op) {
    return op >= BIR_ALU_BITWISE_AND;
}

/* left op right, in `dtype` if that is an integer type, and else in float32. */
double alu_apply(bir_alu op, bir_dtype dtype, double left, double right);

/* result[i] = left[i] op right[i]. `result` may be either input. */
void alu_apply_rows(bir_alu op, bir_dtype dtype, const double *left, const double *right,
                    double *result, size_t count);

/* row[i] = row[i] op scalar, or the reverse. */
void alu_apply_scalar(bir_alu op, bir_dtype dtype, double *row, double scalar, bool reverse,
                      size_t count);

/* total op row[0] op row[1] ... */
double alu_reduce(bir_alu op, bir_dtype dtype, double total, const double *row, size_t count);
double alu_identity(bir_alu op);

/* The value of the integer type `dtype` that has the same low bits. */
double alu_wrap(bir_dtype dtype, double value);

void activation_apply(bir_func func, double alpha, double *numbers, size_t count);

#endif

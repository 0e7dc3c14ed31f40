/* The product of two matrices, in float32.
 *
 * Each element sums its products in the order of the contraction, by fused multiply-adds, 256 at a
 * time, and adds each such sum to the result. So every machine gives the same bits, with any number
 * of threads. */
#ifndef TRNTUNE_BASE_GEMM_H
#define TRNTUNE_BASE_GEMM_H

#include "base/parallel.h"

/* Element [i, j] is values[i * row_step + j * column_step]. It is fastest if a step is 1. */
typedef struct gemm_matrix {
    const void *values;
    ptrdiff_t row_step, column_step;
    bool is_bfloat16; /* else float32 */
} gemm_matrix;

/* result [rows, columns] = left [rows, depth] x right [depth, columns] */
typedef struct gemm_problem {
    size_t rows, columns, depth;
    gemm_matrix left, right;
    float *result; /* it overlaps neither operand */
    ptrdiff_t result_row_step;
    bool accumulate; /* add to the result */
} gemm_problem;

/* The problem of making just these rows and columns of the result. */
gemm_problem gemm_part(const gemm_problem *whole, size_t first_row, size_t rows,
                       size_t first_column, size_t columns);

/* False when memory runs out. */
bool gemm(parallel_pool *pool, const gemm_problem *problem);

#endif

/* Seeded random loop programs, made of what first drafts of kernels are: nests of loads, chains of
 * arithmetic, matmuls, reductions, scans, staged tiles, edge tiles and round trips through HBM. */
#ifndef TRNTUNE_TESTS_RANDOM_KERNELS_H
#define TRNTUNE_TESTS_RANDOM_KERNELS_H

#include "bir/program.h"

/* The one parameter is float32, of this shape. */
enum { RANDOM_KERNEL_ROWS = 128, RANDOM_KERNEL_COLUMNS = 2560 };

/* Every value stays small, so that no NaN or infinity hides a difference. */
bir_program *random_kernel(uint64_t seed);

#endif

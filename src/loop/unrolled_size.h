/* Counts what unrolling would make, without making it. */
#ifndef TRNTUNE_LOOP_UNROLLED_SIZE_H
#define TRNTUNE_LOOP_UNROLLED_SIZE_H

#include "loop/indices.h"

/* Predicates count as true. */
typedef struct unrolled_size {
    uint64_t instrs, operands;
} unrolled_size;

/* Fails, at the loop that is to blame, past the limit on instructions. */
bool unrolled_size_of(const bir_program *program, loop_indices *indices, unrolled_size *size,
                      trn_error *error);

#endif

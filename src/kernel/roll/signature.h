/* What two instructions must share to be one statement of a loop, and the numbers in which they may
 * then differ. */
#ifndef TRNTUNE_KERNEL_ROLL_SIGNATURE_H
#define TRNTUNE_KERNEL_ROLL_SIGNATURE_H

#include "base/scratch.h"
#include "bir/program.h"

/* Where an access starts. It does not depend on the width of the tile, which an edge tile changes.
 * All of a tensor in HBM is one row. */
typedef struct roll_start {
    int64_t row, column;
} roll_start;

int64_t roll_pitch(const bir_tensor *tensor, bir_dtype dtype);
roll_start roll_start_of(const bir_program *program, const bir_operand *access);

/* The first dim's step: on chip, in partitions. */
int64_t roll_first_step(const bir_program *program, const bir_operand *access);

/* Whether a scalar may be computed from loop indices. */
bool roll_is_integer(const bir_operand *immediate);

/* Whether the tensor is one for the whole kernel, so that no other can stand in its place. */
static inline bool roll_is_unique(const bir_tensor *tensor) {
    return tensor->input || tensor->output || tensor->contents || tensor->shared;
}

/* By instruction: a hash of all that must be shared. */
const uint64_t *roll_find_signatures(scratch_arena *memory, const bir_program *trace);

#endif

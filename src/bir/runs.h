/* The bytes of an access in any order, as its fewest runs. Each partition is a row. */
#ifndef TRNTUNE_BIR_RUNS_H
#define TRNTUNE_BIR_RUNS_H

#include "bir/program.h"

__extension__ typedef unsigned __int128 bir_row_set;

/* Runs of `length` bytes, at `start` plus every sum of steps. */
typedef struct bir_runs {
    bir_row_set rows;
    uint64_t start, length;
    size_t rank;
    struct {
        uint64_t step, count;
    } dims[BIR_MAX_RANK]; /* by rising step */
} bir_runs;

/* `count` is from 1 to 128. */
static inline bir_row_set bir_row_range(uint64_t first, uint64_t count) {
    return ~(bir_row_set)0 >> (TARGET_PARTITIONS - count) << first;
}

/* In the chip's SBUF or PSUM if `placed`, else within the tensor. Past `most_runs`, the gaps
 * between the closest runs count as touched. */
void bir_runs_of(const bir_program *program, const bir_operand *operand, bool placed,
                 uint64_t most_runs, bir_runs *runs);

/* Of elements of `size` bytes, the first of them at `byte`. It leaves `rows` alone. */
void bir_runs_of_dims(uint64_t byte, uint64_t size, const bir_dim *dims, size_t rank,
                      bir_runs *runs);

#endif

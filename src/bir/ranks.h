/* A program with collectives runs on several devices at once, each of which has a rank. */
#ifndef TRNTUNE_BIR_RANKS_H
#define TRNTUNE_BIR_RANKS_H

#include "bir/program.h"

/* A kernel is traced as rank 0. The `number` of a RegisterMove tells that its constant stands for
 * the device's own rank, or for that whose data a ring has brought: then `list` holds the
 * iteration, the channel and the groups. The `number` of a Permute round such a ring is its channel
 * plus 1. */
enum { BIR_RANK_OWN = 1, BIR_RANK_IN_RING };
enum { BIR_RING_FACTS = 2 }; /* in that list, before the groups */

/* One more than the highest rank that the program names; at least 1. */
int64_t bir_rank_count(const bir_program *program);

/* A parameter or result of a sharded graph is one block of a larger array. */
typedef struct bir_sharding {
    size_t dimensions;
    const int64_t *tiles;  /* blocks along each dimension; NULL if the program is not sharded */
    const int64_t *blocks; /* the one that each rank holds, counted row-major */
} bir_sharding;

typedef enum bir_side { BIR_PARAMETERS, BIR_RESULTS } bir_side;

/* `shardings` has one for each parameter, or for each result. */
void bir_set_shardings(bir_program *program, bir_side side, const bir_sharding *shardings,
                       size_t count, int64_t ranks);
bir_sharding bir_sharding_of(const bir_program *program, bir_side side, size_t index);

#endif

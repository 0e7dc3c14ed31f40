/* The user's arrays as each rank's, and the ranks' results as the user's. */
#ifndef TRNTUNE_BIR_INTERPRET_SHARDS_H
#define TRNTUNE_BIR_INTERPRET_SHARDS_H

#include "bir/interpret.h"

typedef struct shards {
    uint32_t ranks;
    VEC(npy_array) inputs; /* those of rank 0, then those of rank 1, and so on */
    VEC(void *) copies;
    bool are_stacked; /* some input had one array for each rank */
} shards;

/* The caller frees `dealt`, even on failure. It may point into the run's inputs. */
bool shards_deal(const bir_program *program, const bir_run *run, shards *dealt, trn_error *error);

/* `results` holds those of each rank in turn, and is left with one for each of the program's. */
bool shards_join(const bir_program *program, const shards *dealt, bir_results *results,
                 trn_error *error);
void shards_free(shards *dealt);

#endif

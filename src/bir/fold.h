/* A tensor in DRAM is *folded* by cutting it into rows of `pitch` bytes, of which each 128 lie side
 * by side like partitions. A tile of it is then one rectangle, and not 128 runs. */
#ifndef TRNTUNE_BIR_FOLD_H
#define TRNTUNE_BIR_FOLD_H

#include "bir/runs.h"

/* Finds the pitch that suits most accesses of a tensor, in one pass. It starts zeroed. */
typedef struct bir_pitch_vote {
    uint64_t pitch; /* 0 if no access takes a long step */
    uint64_t lead;
} bir_pitch_vote;

void bir_vote_pitch(bir_pitch_vote *vote, const bir_runs *runs);

/* How many runs each rectangle of the access stands for. A pitch of 0 means not folded. */
uint64_t bir_runs_folded(const bir_runs *runs, uint64_t pitch);

/* Returns false to stop. */
typedef bool bir_rectangle_fn(void *context, bir_row_set rows, uint64_t start, uint64_t length);

/* Gives the rectangles of an access, in any order, and returns whether it gave all. */
bool bir_fold(const bir_runs *runs, uint64_t pitch, bir_rectangle_fn *give, void *context);

#endif

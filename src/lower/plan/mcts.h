/* Monte Carlo tree search over a fixed list of choices, on a cost that is cheap to work out. It
 * selects by mean reward, where the tuner's search, whose rewards are dear, selects by the best. */
#ifndef TRNTUNE_LOWER_MCTS_H
#define TRNTUNE_LOWER_MCTS_H

#include "base/scratch.h"

#include <stdint.h>

enum { MCTS_WIDEST = 4 };

typedef struct mcts_problem {
    size_t depth;
    const uint8_t *widths; /* the number of choices at each depth, at most MCTS_WIDEST */
    double (*cost)(void *context, const uint8_t *choices);
    void *context;
} mcts_problem;

/* Replaces `choices` by the cheapest that it meets. Returns the percentage that this saves. */
double mcts_improve(const mcts_problem *problem, uint8_t *choices, scratch_arena *memory);

#endif

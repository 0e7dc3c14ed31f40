/* The simulated time of a rewritten program. A long one is timed with its outer loops cut short. */
#ifndef TRNTUNE_REWRITE_TIMING_H
#define TRNTUNE_REWRITE_TIMING_H

#include "cost/oracle.h"

typedef struct rewrite_timer {
    const cost_oracle *oracle;
    /* Compiles and simulates a loop program, which it takes over. It fails for one that is not fit
     * for the chip. Several threads may call it at once. */
    bool (*simulate)(void *context, bir_program *loops, double *ns, trn_error *error);
    void *context;
} rewrite_timer;

/* Of a program in normal form, by a simulation of about `instructions` or fewer, if it can be cut
 * that short. The rest is taken to go on at the same pace. */
bool rewrite_time(const rewrite_timer *timer, const bir_program *normal, double instructions,
                  double *ns, trn_error *error);

#endif

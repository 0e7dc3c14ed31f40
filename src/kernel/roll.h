/* Gives a traced kernel its loops back.
 *
 * The kernel's Python has run in full, and the tracer has marked where each iteration of each loop
 * starts (roll/runs.h). Like instructions of the iterations become one statement (roll/align.h),
 * the tiles that it uses one tensor (roll/families.h), and the numbers in which they differ
 * expressions of the indices (roll/fit.h). So it does not matter how the author wrote the loop.
 * Where no expression is found, the loop is peeled and at last unrolled. */
#ifndef TRNTUNE_KERNEL_ROLL_H
#define TRNTUNE_KERNEL_ROLL_H

#include "bir/program.h"

/* A loop of the author's that is no loop of the program, or not all of one. */
typedef struct kernel_unrolled_loop {
    uint32_t source;
    const char *reason; /* never freed: "its iterations do different things" */
    bool is_peeled;     /* only its first or its last iteration stands apart */
} kernel_unrolled_loop;

typedef VEC(kernel_unrolled_loop) kernel_unrolled_loops;

/* Replaces `*program`, which has marks, by a loop program that is proven to unroll to the same
 * instructions. `unrolled` may be NULL. After a failure the program is fit only to be freed. */
bool kernel_roll(bir_program **program, kernel_unrolled_loops *unrolled, trn_error *error);

#endif

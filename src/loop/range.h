/* What every reader of a loop program asks: which loops an expression depends on, and how often a
 * loop runs. A loop goes by the number of its body's block. */
#ifndef TRNTUNE_LOOP_RANGE_H
#define TRNTUNE_LOOP_RANGE_H

#include "bir/expr.h"

/* A value that is known only on the chip counts as the index of this loop. */
#define LOOP_RUN_TIME (BIR_NONE - 1)

/* Of the loops whose indices `expr` reads, the one with the highest number below `limit`; or
 * BIR_NONE. Of nested loops, the inner has the higher number. */
uint32_t loop_read_below(const bir_program *program, bir_expr expr, uint32_t limit);

static inline uint32_t loop_innermost_read(const bir_program *program, bir_expr expr) {
    return loop_read_below(program, expr, (uint32_t)program->blocks.count);
}

static inline bool loop_is_read(const bir_program *program, bir_expr expr, uint32_t loop) {
    return loop_read_below(program, expr, loop + 1) == loop;
}

/* Whether `expr` may differ between the loop's iterations. */
static inline bool loop_varies(const bir_program *program, bir_expr expr, uint32_t loop) {
    return loop_is_read(program, expr, loop) || loop_is_read(program, expr, LOOP_RUN_TIME);
}

/* The length of Python's range(lower, upper, step); 0 for a step of 0. */
uint64_t loop_trip_count(int64_t lower, int64_t upper, int64_t step);

/* The trip count, up to INT64_MAX, of a loop whose bounds are constants; else -1. */
int64_t loop_fixed_trips(const bir_program *program, const bir_block *body);

#endif

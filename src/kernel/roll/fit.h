/* Finds an expression of loop indices that gives a number in every iteration where it was seen. */
#ifndef TRNTUNE_KERNEL_ROLL_FIT_H
#define TRNTUNE_KERNEL_ROLL_FIT_H

#include "base/scratch.h"
#include "bir/expr.h"

enum { ROLL_MOST_DEPTH = 12 };

typedef struct roll_sample {
    const int32_t *indices; /* of the loops around it, outermost first */
    int64_t value;
} roll_sample;

typedef struct roll_fit {
    scratch_arena *memory; /* cleared by the caller */
    bir_program *program;  /* gets the expressions */
    const bir_expr *indices;
    int depth;
    const roll_sample *samples; /* at least one, in the order of execution */
    size_t count;
} roll_fit;

/* Each returns false if it knows no such expression. */
typedef bool roll_fitter(const roll_fit *fit, bir_expr *found);

/* A sum of multiples of the indices and of their quotients; or such a sum clamped, or modulo. */
roll_fitter roll_fit_value;

/* The same, but a last value that is smaller than the others is read as an edge tile's `min`. */
roll_fitter roll_fit_size;

#endif

/* Between a program's expressions and the index algebra. */
#ifndef TRNTUNE_LOOP_EXPRESSIONS_H
#define TRNTUNE_LOOP_EXPRESSIONS_H

#include "loop/linear.h"

/* What the index of each loop stands for, innermost first. NULL is the empty list. */
typedef struct linear_scope {
    const struct linear_scope *outer;
    uint32_t loop;
    const linear *index;
} linear_scope;

/* Adds a loop whose index stands for any value. Importing then substitutes it. */
const linear_scope *linear_bind(scratch_arena *memory, const linear_scope *outer, uint32_t loop,
                                const linear *index);

/* NULL if the loop is not in scope. */
const linear *linear_look_up(const linear_scope *scope, uint32_t loop);

/* Adds a loop whose index stands for itself, and runs over the loop's range. Of a range that starts
 * at no multiple of its step, it takes the values between the steps too. */
const linear_scope *linear_enter(scratch_arena *memory, const bir_program *program,
                                 const linear_scope *outer, uint32_t loop);

/* How often the loop runs, or 0 or less where it does not. */
const linear *linear_trips(scratch_arena *memory, const bir_program *program,
                           const linear_scope *outer, uint32_t loop);

/* An index that is not in scope is unknown. */
const linear *linear_import(scratch_arena *memory, const bir_program *program,
                            const linear_scope *scope, bir_expr expr);
const linear *linear_import_count(scratch_arena *memory, const bir_program *program,
                                  const linear_scope *scope, const bir_dim *dim);

bir_expr linear_export(bir_program *program, const linear *x, bool with_constant);

/* How much `x` grows with each step of `index`. False if that is not the same everywhere. */
bool linear_slope(const linear *x, const linear_atom *index, int64_t *slope);

#endif

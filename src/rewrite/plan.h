/* A plan: the rewrites to make, in order. As text, which is what a saved design holds:
 *
 *     port stage@0:1 widen@12:4 cut@3:512/1
 *
 * It starts with "port", or with "lift". A step names its rewrite, the place of its statement
 * within a core's function, and its numbers. It is made on every core where it has no obstacle. */
#ifndef TRNTUNE_REWRITE_PLAN_H
#define TRNTUNE_REWRITE_PLAN_H

#include "loop/rewrites/rewrite.h"

enum { REWRITE_MOST_STEPS = 48 };

/* As a place: the first at which the step has no obstacle. */
#define REWRITE_ANYWHERE UINT32_MAX

typedef struct rewrite_step {
    const loop_rewrite *rewrite;
    uint32_t place; /* in program order; 0 is the function itself */
    int variant;
    int64_t factor;
} rewrite_step;

static inline bool rewrite_same_step(const rewrite_step *a, const rewrite_step *b) {
    return a->rewrite == b->rewrite && a->place == b->place && a->factor == b->factor &&
           a->variant == b->variant;
}

/* Every step hoists what it can as it ends. This one does nothing else. */
extern const rewrite_step rewrite_hoisting;

typedef struct rewrite_plan {
    bool is_lifted; /* it starts from our compiler's program for the kernel's meaning */
    int count;
    rewrite_step steps[REWRITE_MOST_STEPS];
} rewrite_plan;

void rewrite_plan_write(const rewrite_plan *plan, buffer *text);
bool rewrite_plan_read(const char *text, rewrite_plan *plan, trn_error *error);

/* What a step did. */
typedef struct rewrite_account {
    buffer advice;
    uint32_t source;
    loop_accuracy accuracy;
} rewrite_account;

/* Makes a step in a tree in normal form, and leaves it in that. False if it had an obstacle on
 * every core. `account` may be NULL. */
bool rewrite_make(loop_tree *tree, const rewrite_step *step, rewrite_account *account);

/* Each returns a new program, or NULL: the normal form of a traced or lowered one; that after a
 * step; and, after all of a plan's, what the printer and the backend take. */
bir_program *rewrite_enter(const bir_program *loops, trn_error *error);
bir_program *rewrite_advance(const bir_program *normal, const rewrite_step *step,
                             rewrite_account *account, trn_error *error);
bir_program *rewrite_follow(const bir_program *normal, const rewrite_plan *plan, trn_error *error);

#endif

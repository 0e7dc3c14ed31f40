/* What a plan changes, in the author's terms, and what each change saves. */
#ifndef TRNTUNE_REWRITE_CHANGES_H
#define TRNTUNE_REWRITE_CHANGES_H

#include "base/parallel.h"
#include "bir/describe.h"
#include "rewrite/plan.h"
#include "rewrite/timing.h"

#define REWRITE_PORT_ADVICE \
    "Give each value a tile of its own, in the innermost loop, so that iterations overlap."

/* A step; or steps that gain nothing by themselves, with the one that they open the way for. */
typedef struct rewrite_change {
    bir_label where;
    buffer message;
    int steps; /* of the plan, up to its end */
    loop_accuracy accuracy;
    double saving_ns;
} rewrite_change;

typedef VEC(rewrite_change) rewrite_changes;

typedef struct rewrite_history {
    const rewrite_plan *plan;
    const bir_program *start; /* in normal form; lifted, if the plan is */
    const char *where;        /* of the kernel as a whole */
    bool was_legacy;
    double before_ns, after_ns;
} rewrite_history;

/* The times between are simulated, and the savings add up to the difference of the two given. */
bool rewrite_list_changes(const rewrite_history *history, const rewrite_timer *timer,
                          parallel_pool *pool, rewrite_changes *changes, trn_error *error);
void rewrite_changes_free(rewrite_changes *changes);

#endif

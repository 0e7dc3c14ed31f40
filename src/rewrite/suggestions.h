/* The single steps that would each make a kernel faster. It is the first round of a search. */
#ifndef TRNTUNE_REWRITE_SUGGESTIONS_H
#define TRNTUNE_REWRITE_SUGGESTIONS_H

#include "base/buffer.h"
#include "bir/describe.h"
#include "rewrite/timing.h"

typedef struct rewrite_suggestion {
    bir_label where;
    buffer message;
    double saving_ns;
    bir_label called_from; /* "" unless `where` is in a helper */
} rewrite_suggestion;

typedef VEC(rewrite_suggestion) rewrite_suggestions;

/* Fills the empty `found`, given the kernel's loops, its name and its time. It fails, with the
 * reason, for a kernel that cannot be rewritten, or not quickly. */
bool rewrite_suggest(const bir_program *loops, const char *name, const rewrite_timer *timer,
                     double latency_ns, rewrite_suggestions *found, trn_error *error);
void rewrite_suggestions_free(rewrite_suggestions *found);

#endif

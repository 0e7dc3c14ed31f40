/* Conditions on a flat space's parameters, written as in Python:
 *
 *     TILE * BUFS <= 256 and (ORDER == 'mn' or TILE % 128 == 0)
 *
 * They are parsed and evaluated here; no interpreter ever sees them. */
#ifndef TRNTUNE_TUNE_SPACE_RESTRICTION_H
#define TRNTUNE_TUNE_SPACE_RESTRICTION_H

#include "tune/space/space.h"

#define TUNE_MOST_TERMS 1024 /* in one restriction */

typedef struct tune_restriction {
    const char *text;
    uint32_t first_term, end_term;
} tune_restriction;

/* A zeroed set is empty. */
typedef struct tune_restrictions {
    VEC(tune_restriction) all;
    VEC(struct tune_term) terms;
    arena text;
} tune_restrictions;

/* `parameters` holds one point for each. */
bool tune_restrictions_add(tune_restrictions *set, tune_space *space, tune_ids parameters,
                           const char *text, trn_error *error);
void tune_restrictions_free(tune_restrictions *set);

/* The text of the first restriction that the design breaks, or NULL. */
const char *tune_restrictions_broken(const tune_restrictions *set, const tune_space *space,
                                     tune_ids design);

#endif

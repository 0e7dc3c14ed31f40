/* A flat space: named parameters, each with a list of values. Restrictions, or a list of the rows
 * that exist, rule combinations out. A design holds one value for each parameter. */
#ifndef TRNTUNE_TUNE_SPACE_FLAT_H
#define TRNTUNE_TUNE_SPACE_FLAT_H

#include "base/rng.h"
#include "tune/space/bounds.h"

typedef struct tune_flat {
    tune_id_list points; /* one for each parameter */
    uint32_t shape, baseline;
    tune_restrictions restrictions;
    tune_bounds bounds;
    tune_id_list sorted_rows; /* designs; empty unless only these exist */
    tune_id_list trial;       /* scratch */
} tune_flat;

/* Build it in this order: parameters, then restrictions or rows, then finish. */
bool tune_flat_add_parameter(tune_space *space, const char *name, tune_ids values,
                             trn_error *error);
bool tune_flat_add_restriction(tune_space *space, const char *text, trn_error *error);

/* The rows are `space->listed`, if that is filled, and its first is the baseline. Otherwise the
 * first values are. */
bool tune_flat_finish(tune_space *space, trn_error *error);

/* Reads "params" and "restrictions" from a space file's object, and finishes the space. */
bool tune_flat_read(tune_space *space, json_t *description, trn_error *error);

bool tune_flat_allows(const tune_space *space, tune_ids design);

/* The plans that can follow the first `depth` ids of a design with that shape, in any space. */
void tune_space_next_plans(tune_space *space, tune_ids design, uint32_t shape, size_t depth,
                           tune_id_list *plans);

/* A design that starts with the first `fixed` of `wanted`, and keeps as many of the rest as it
 * can, from the left. Past the end of `wanted` it is random, or with no `random` like the
 * baseline. TUNE_NONE if there is none. */
uint32_t tune_flat_complete(tune_space *space, tune_ids wanted, size_t fixed, rng *random);

/* A random design, or the baseline if none is found quickly. The ids last until the next call. */
tune_ids tune_flat_draw(tune_space *space, rng *random);

/* Fills `space->listed`, unless there are more than `most` designs. It also gives up where designs
 * are few and far between, unless `at_any_cost`. */
void tune_flat_list(tune_space *space, size_t most, bool at_any_cost);

#endif

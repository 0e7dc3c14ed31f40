/* Applies a saved design to a compiler that may have changed since. Each choice goes to the point
 * of its name, wherever that now comes, if its plan is still on offer there. */
#ifndef TRNTUNE_TUNE_ROLES_SAVED_H
#define TRNTUNE_TUNE_ROLES_SAVED_H

#include "base/json.h"
#include "base/options.h"
#include "tune/roles/offer.h"

typedef struct tune_saved_choices {
    const json_t *ids, *plans; /* of the design file; NULL if it names no points */
    json_t *place_of_point;    /* name -> index in both */
    VEC(bool) applied;
    bool is_edited; /* an id is not the one that was saved */
} tune_saved_choices;

/* `file` must outlast the choices. Free them even if this fails. */
bool tune_saved_open(tune_saved_choices *saved, const json_t *file, trn_error *error);
void tune_saved_free(tune_saved_choices *saved);

/* `point` is the offer as {"name", "ids"}. `chosen` is TUNE_NOT_ON_OFFER if no choice applies. */
bool tune_saved_choose(tune_saved_choices *saved, const tune_offer *offer, const json_t *point,
                       size_t depth, size_t *chosen, trn_error *error);

void tune_saved_warn_of_unapplied(const tune_saved_choices *saved, const char *path,
                                  const trn_options *log);

#endif

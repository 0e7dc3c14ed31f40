/* The plans at one tuning point, and their ids. */
#ifndef TRNTUNE_TUNE_ROLES_OFFER_H
#define TRNTUNE_TUNE_ROLES_OFFER_H

#include "base/json.h"
#include "trntune/tuner.h"

#define TUNE_NOT_ON_OFFER SIZE_MAX

typedef struct tune_offer {
    const char *point;
    const trn_plan *plans;
    size_t count;
    trn_baseline baseline;
} tune_offer;

bool tune_offer_check(const tune_offer *offer, trn_error *error);
bool tune_offer_baseline(const tune_offer *offer, size_t *chosen, trn_error *error);

/* Appends each plan's id, or its index if the plans have none. */
bool tune_offer_list_ids(const tune_offer *offer, json_t *ids, trn_error *error);

/* The index of an id at `point`, which is {"name", "ids"}. For the second, none is an error. */
size_t tune_offer_find(const json_t *point, const json_t *id);
bool tune_offer_require(const json_t *point, const json_t *id, size_t depth, size_t *chosen,
                        trn_error *error);

#endif

/* Checking an offer, and finding a plan in it. */
#include "tune/roles/offer.h"

#include "tune/protocol.h"

#include <stdlib.h>
#include <string.h>

/* Ids are compared as text, since a command line cannot tell 3 from "3". */
typedef struct id_digits {
    char text[24];
} id_digits;

static const char *id_text(const json_t *id, id_digits *digits) {
    if (json_is_string(id))
        return json_string_value(id);
    size_t size = json_dumpb(id, digits->text, sizeof digits->text - 1, JSON_ENCODE_ANY);
    digits->text[size < sizeof digits->text ? size : 0] = '\0';
    return digits->text;
}

size_t tune_offer_find(const json_t *point, const json_t *id) {
    const json_t *ids = json_object_get(point, "ids");
    id_digits wanted_digits, digits;
    const char *text = id_text(id, &wanted_digits);
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (strcmp(id_text(json_array_get(ids, i), &digits), text) == 0)
            return i;
    return TUNE_NOT_ON_OFFER;
}

bool tune_offer_require(const json_t *point, const json_t *id, size_t depth, size_t *chosen,
                        trn_error *error) {
    *chosen = tune_offer_find(point, id);
    if (*chosen != TUNE_NOT_ON_OFFER)
        return true;
    id_digits digits;
    char *offered = tune_json_text(json_object_get(point, "ids"));
    error_set(error, "plan %s is not on offer at depth %zu; the plans are %s", id_text(id, &digits),
              depth, offered ? offered : "unknown");
    free(offered);
    return false;
}

static bool has_own_ids(const tune_offer *offer) {
    for (size_t i = 0; i < offer->count; i++)
        if (!offer->plans[i].no_change)
            return offer->plans[i].id != NULL;
    return false;
}

bool tune_offer_check(const tune_offer *offer, trn_error *error) {
    if (offer->count == 0)
        return error_set(error, "no plan is on offer");
    bool manual = false, automatic = false;
    for (size_t i = 0; i < offer->count; i++) {
        const trn_plan *plan = &offer->plans[i];
        if (plan->no_change)
            continue;
        if (plan->id && !*plan->id)
            return error_set(error, "autotune_id cannot be None");
        manual |= plan->id != NULL;
        automatic |= plan->id == NULL;
    }
    if (manual && automatic)
        return error_set(error, "Mixing automatic and manual plan ids is not supported.");
    return true;
}

bool tune_offer_list_ids(const tune_offer *offer, json_t *ids, trn_error *error) {
    json_t *seen = json_object();
    bool ok = true, manual = has_own_ids(offer);
    for (size_t i = 0; ok && i < offer->count; i++) {
        const trn_plan *plan = &offer->plans[i];
        json_t *id = !manual           ? json_integer((json_int_t)i)
                     : plan->no_change ? json_null()
                                       : json_text(plan->id);
        id_digits digits;
        if (json_array_append_new(ids, id) != 0)
            ok = error_no_memory(error);
        else if (json_object_get(seen, id_text(id, &digits)))
            ok = error_set(error, "two plans have the id %s", id_text(id, &digits));
        else
            json_object_set_new(seen, id_text(id, &digits), json_true());
    }
    json_decref(seen);
    return ok;
}

bool tune_offer_baseline(const tune_offer *offer, size_t *chosen, trn_error *error) {
    const trn_baseline *baseline = &offer->baseline;
    *chosen = baseline->pick ? baseline->pick(baseline->context, offer->plans, offer->count)
                             : baseline->index;
    return *chosen < offer->count ||
           error_set(error, "the baseline is plan %zu of only %zu", *chosen, offer->count);
}

/* Finds a saved choice among the plans on offer, by what it is and not by where it stood. */
#include "tune/roles/saved.h"

#include "tune/design_file.h"
#include "tune/protocol.h"

static const json_t *saved_key(const tune_saved_choices *saved, size_t place, const char *key) {
    return json_object_get(json_array_get(saved->plans, place), key);
}

static bool is_edited(const tune_saved_choices *saved, size_t place) {
    return !json_equal(saved_key(saved, place, "id"), json_array_get(saved->ids, place));
}

bool tune_saved_open(tune_saved_choices *saved, const json_t *file, trn_error *error) {
    const json_t *plans = json_object_get(file, "plans");
    if (json_array_size(plans) == 0)
        return true;
    *saved = (tune_saved_choices){json_object_get(file, "design"), plans,
                                  .place_of_point = json_object()};
    bool ok = VEC_RESIZE(&saved->applied, json_array_size(saved->ids));
    for (size_t place = 0; ok && place < saved->applied.count; place++) {
        const char *name = json_string_value(saved_key(saved, place, "point"));
        saved->is_edited |= is_edited(saved, place);
        ok = !name ||
             json_object_set_new(saved->place_of_point, name, json_integer((json_int_t)place)) == 0;
    }
    return ok || error_no_memory(error);
}

void tune_saved_free(tune_saved_choices *saved) {
    json_decref(saved->place_of_point);
    VEC_FREE(&saved->applied);
}

static bool has_dump(const trn_plan *plan, const json_t *dump) {
    json_t *own = plan->dump ? json_loads(plan->dump, JSON_DECODE_ANY, NULL) : NULL;
    bool same = json_equal(own, dump);
    json_decref(own);
    return same;
}

/* The one plan that is described by `dump`. */
static size_t find_dump(const tune_offer *offer, const json_t *dump) {
    size_t found = TUNE_NOT_ON_OFFER, count = 0;
    for (size_t i = 0; dump && i < offer->count; i++) {
        if (has_dump(&offer->plans[i], dump)) {
            found = i;
            count++;
        }
    }
    return count == 1 ? found : TUNE_NOT_ON_OFFER;
}

/* A plan with no id of its own was saved by its index, which holds only while the offer does. */
static bool index_holds(const tune_saved_choices *saved, size_t place, const trn_plan *plan,
                        const json_t *point) {
    const json_t *earlier = saved_key(saved, place, "offer");
    const json_t *dump = saved_key(saved, place, "dump");
    json_t *now = tune_offer_fingerprint(point);
    bool holds = (!earlier || json_equal(earlier, now)) && (!dump || has_dump(plan, dump));
    json_decref(now);
    return holds;
}

static size_t find_saved(const tune_saved_choices *saved, size_t place, const tune_offer *offer,
                         const json_t *point) {
    size_t found = find_dump(offer, saved_key(saved, place, "dump"));
    if (found != TUNE_NOT_ON_OFFER)
        return found;
    const json_t *id = json_array_get(saved->ids, place);
    found = tune_offer_find(point, id);
    bool is_index = found != TUNE_NOT_ON_OFFER && json_is_integer(id);
    return !is_index || index_holds(saved, place, &offer->plans[found], point) ? found
                                                                               : TUNE_NOT_ON_OFFER;
}

bool tune_saved_choose(tune_saved_choices *saved, const tune_offer *offer, const json_t *point,
                       size_t depth, size_t *chosen, trn_error *error) {
    const json_t *named =
        json_object_get(saved->place_of_point, json_string_value(json_object_get(point, "name")));
    size_t place = named ? (size_t)json_integer_value(named) : depth;
    const json_t *id = json_array_get(saved->ids, place);
    *chosen = TUNE_NOT_ON_OFFER;
    if (named && !is_edited(saved, place))
        *chosen = find_saved(saved, place, offer, point);
    else if (named && !tune_offer_require(point, id, depth, chosen, error))
        return false;
    else if (id && saved->is_edited && !saved->applied.items[place])
        *chosen = tune_offer_find(point, id); /* an edit leads to points that have no name here */
    if (*chosen != TUNE_NOT_ON_OFFER)
        saved->applied.items[place] = true;
    return true;
}

void tune_saved_warn_of_unapplied(const tune_saved_choices *saved, const char *path,
                                  const trn_options *log) {
    buffer list = {0};
    size_t count = 0;
    for (size_t place = 0; place < saved->applied.count; place++) {
        if (saved->applied.items[place])
            continue;
        const char *name = json_string_value(saved_key(saved, place, "point"));
        buffer_format(&list, "%s%s=", count++ ? ", " : "", name ? name : "?");
        tune_json_write_word(&list, json_array_get(saved->ids, place));
    }
    if (count > 0)
        log_message(log, TRN_LOG_WARNING,
                    "%s: %zu of its %zu choices are no longer on offer and are not applied: %s; "
                    "tune again for the best result",
                    path, count, saved->applied.count, buffer_text(&list));
    buffer_free(&list);
}

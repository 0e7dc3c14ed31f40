/* One tuning point: picking a plan as the role says, and recording it. */
#include "tune/design_file.h"
#include "tune/roles/tuner.h"

/* A name that comes up again gets "#2", "#3", ... so that each decision has its own. */
static json_t *unique_name(trn_tuner *tuner, const char *point) {
    json_t *name = json_text(point ? point : tuner->pass ? tuner->pass : "point");
    const char *text = json_string_value(name);
    long long uses = json_integer_value(json_object_get(tuner->name_uses, text)) + 1;
    json_object_set_new(tuner->name_uses, text, json_integer(uses));
    if (uses == 1)
        return name;
    json_t *numbered = json_sprintf("%s#%lld", text, uses);
    json_decref(name);
    return numbered;
}

static void warn_if_incomplete(trn_tuner *tuner) {
    size_t length = json_array_size(tuner->design);
    bool wants_full = tuner->role == TRN_ROLE_DESIGNED || tuner->role == TRN_ROLE_MAIN;
    if (!wants_full || length == 0 || tuner->warned_incomplete)
        return;
    tuner->warned_incomplete = true;
    log_message(tuner->options, TRN_LOG_WARNING,
                "WARNING. The resultant design is incomplete (need plan at depth %zu, but design "
                "only goes to depth %zu)",
                length + 1, length);
}

static bool pick(trn_tuner *tuner, const tune_offer *offer, const json_t *point, size_t *chosen,
                 trn_error *error) {
    size_t depth = json_array_size(tuner->taken);
    if (tuner->saved.plans) {
        if (!tune_saved_choose(&tuner->saved, offer, point, depth, chosen, error))
            return false;
        if (*chosen != TUNE_NOT_ON_OFFER)
            return true;
    }
    if (depth < json_array_size(tuner->design))
        return tune_offer_require(point, json_array_get(tuner->design, depth), depth, chosen,
                                  error);
    warn_if_incomplete(tuner);
    if (tuner->role == TRN_ROLE_GENERATOR) {
        *chosen = tune_generator_branch(tuner->generator, offer->count);
        return true;
    }
    const char *name = json_string_value(json_object_get(point, "name"));
    const json_t *preferred = json_object_get(tuner->preferred, name);
    if (preferred && (*chosen = tune_offer_find(point, preferred)) != TUNE_NOT_ON_OFFER)
        return true;
    if (tuner->role == TRN_ROLE_SAMPLER) {
        *chosen = rng_below(&tuner->random, offer->count);
        return true;
    }
    return tune_offer_baseline(offer, chosen, error);
}

static bool record(trn_tuner *tuner, json_t *point, const trn_plan *plan, size_t chosen,
                   trn_error *error) {
    json_t *dump = plan->dump ? json_loads(plan->dump, JSON_DECODE_ANY, NULL) : json_null();
    if (!dump)
        return error_set(error, "the dump of plan %zu is not valid JSON", chosen);
    json_t *id = json_array_get(json_object_get(point, "ids"), chosen);
    return (json_array_append_new(tuner->dumps, dump) == 0 &&
            json_array_append(tuner->points, point) == 0 &&
            json_array_append(tuner->taken, id) == 0) ||
           error_no_memory(error);
}

bool tune_choose(trn_tuner *tuner, const tune_offer *offer, size_t *chosen, trn_error *error) {
    json_t *point = json_pack("{so,s[]}", "name", unique_name(tuner, offer->point), "ids");
    bool ok = (point || error_no_memory(error)) &&
              tune_offer_list_ids(offer, json_object_get(point, "ids"), error) &&
              pick(tuner, offer, point, chosen, error) &&
              record(tuner, point, &offer->plans[*chosen], *chosen, error);
    json_decref(point);
    return ok;
}

bool tune_check_saved_input(const trn_tuner *tuner, trn_error *error) {
    if (!tuner->design_file)
        return true;
    json_t *source = tune_source_fingerprint(tuner->source_path, tuner->source_target);
    bool same = json_equal(source, json_object_get(tuner->design_file, "source"));
    json_decref(source);
    if (same || tune_design_file_check_input(tuner->design_file, tuner->input_fingerprint, error))
        return true;
    if (!tuner->source_is_revised || json_object_get(tuner->design_file, "source"))
        return error_prefix(error, "%s", tuner->settings.design_path);
    log_message(
        tuner->options, TRN_LOG_WARNING,
        "%s is from a release that read such graphs otherwise, so it cannot be told whether "
        "it was tuned for this one; its choices are applied by name",
        tuner->settings.design_path);
    return true;
}

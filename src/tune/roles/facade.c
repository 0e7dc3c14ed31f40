/* The client's side of the tuner: passes, plans and scopes. */
#include "tune/job.h"
#include "tune/roles/tuner.h"

#include <string.h>

trn_role trn_tuner_role(const trn_tuner *tuner) {
    return tuner ? tuner->role : TRN_ROLE_BYPASSED;
}

bool trn_tuner_is_active(const trn_tuner *tuner) {
    return trn_tuner_role(tuner) != TRN_ROLE_BYPASSED && tuner->pass_enabled;
}

void trn_tuner_add_input(trn_tuner *tuner, const void *bytes, size_t size) {
    if (tuner)
        tuner->input_fingerprint = hash_bytes(tuner->input_fingerprint, bytes, size);
}

void tune_set_source(trn_tuner *tuner, const char *path, const char *target, bool is_revised) {
    tuner->source_is_revised = is_revised;
    tuner->source_path = path;
    tuner->source_target = target;
}

bool trn_tuner_build(trn_tuner *tuner, const char *pass, trn_error *error) {
    if (!tuner)
        return true;
    free(tuner->pass);
    tuner->pass = strdup(pass);
    tuner->pass_enabled = !json_is_false(json_object_get(tuner->passes, pass));
    return tuner->pass || error_no_memory(error);
}

/* What has to happen once, when the input is known and before anything is chosen. */
static bool prepare(trn_tuner *tuner, trn_error *error) {
    if (tuner->released)
        return error_set(error, "the tuner was offered plans after its release");
    if (tuner->role == TRN_ROLE_MAIN && !tuner->searched) {
        tuner->searched = true;
        return tune_main_search(tuner, error);
    }
    return json_array_size(tuner->taken) > 0 || tune_check_saved_input(tuner, error);
}

static bool choose(trn_tuner *tuner, const tune_offer *offer, size_t *chosen, trn_error *error) {
    bool active = trn_tuner_is_active(tuner);
    if (active && !prepare(tuner, error))
        return false;
    bool ok =
        tune_offer_check(offer, error) && (active ? tune_choose(tuner, offer, chosen, error)
                                                  : tune_offer_baseline(offer, chosen, error));
    return ok || (offer->point && error_prefix(error, "tuning point %s", offer->point));
}

bool trn_tuner_tune(trn_tuner *tuner, const char *point, const trn_plan *plans, size_t count,
                    trn_baseline baseline, size_t *chosen, trn_error *error) {
    if (tuner && (tuner->plans.count > 0 || tuner->make_plans))
        return error_set(error, "autotuner already has plans");
    return choose(tuner, &(tune_offer){point, plans, count, baseline}, chosen, error);
}

static bool copy_text(arena *memory, const char **text) {
    return !*text || (*text = arena_string(memory, *text));
}

bool trn_tuner_add_plan(trn_tuner *tuner, trn_plan plan, trn_error *error) {
    if (tuner->in_scope)
        return error_set(error, "a plan was added between trn_tuner_begin and trn_tuner_end");
    return (copy_text(&tuner->plan_text, &plan.id) && copy_text(&tuner->plan_text, &plan.dump) &&
            VEC_PUSH(&tuner->plans, plan)) ||
           error_no_memory(error);
}

bool trn_tuner_add_plans(trn_tuner *tuner, const trn_plan *plans, size_t count, trn_error *error) {
    for (size_t i = 0; i < count; i++)
        if (!trn_tuner_add_plan(tuner, plans[i], error))
            return false;
    return true;
}

bool trn_tuner_add_no_change_plan(trn_tuner *tuner, trn_error *error) {
    return trn_tuner_add_plan(tuner, (trn_plan){.no_change = true}, error);
}

void trn_tuner_add_plans_later(trn_tuner *tuner, trn_make_plans_fn *make, void *context) {
    tuner->make_plans = make;
    tuner->make_plans_context = context;
}

const trn_plan *trn_tuner_begin(trn_tuner *tuner, const char *point, trn_baseline baseline,
                                trn_error *error) {
    if (tuner->in_scope) {
        error_set(error, "tuning scopes do not nest: trn_tuner_end is missing");
        return NULL;
    }
    size_t chosen = 0;
    tuner->in_scope =
        (!tuner->make_plans || tuner->make_plans(tuner->make_plans_context, tuner, error)) &&
        choose(tuner, &(tune_offer){point, tuner->plans.items, tuner->plans.count, baseline},
               &chosen, error);
    if (tuner->in_scope)
        return &tuner->plans.items[chosen];
    trn_tuner_end(tuner);
    return NULL;
}

void trn_tuner_end(trn_tuner *tuner) {
    tuner->plans.count = 0;
    arena_free(&tuner->plan_text);
    tuner->make_plans = NULL;
    tuner->in_scope = false;
}

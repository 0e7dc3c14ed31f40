/* The state behind the facade. facade.c handles plans and scopes, choose.c picks a plan as the role
 * says, and role.c sets the role up and writes what it leaves behind. */
#ifndef TRNTUNE_TUNE_ROLES_TUNER_H
#define TRNTUNE_TUNE_ROLES_TUNER_H

#include "base/json.h"
#include "base/options.h"
#include "base/path.h"
#include "base/rng.h"
#include "base/words.h"
#include "trntune/tuner.h"
#include "tune/roles/generator.h"
#include "tune/roles/saved.h"
#include "tune/roles/settings.h"

struct trn_tuner {
    trn_options *options;
    char *design_path;
    tune_role_settings settings;
    trn_role role;
    bool released;
    uint64_t input_fingerprint;
    const char *source_path, *source_target;

    char *pass;
    bool source_is_revised;
    bool pass_enabled;
    json_t *passes; /* pass name -> enabled; NULL enables all */

    /* What the role follows, in this order of precedence, before the baseline. */
    tune_saved_choices saved;
    json_t *design;
    json_t *preferred; /* point name -> id, taken where it is on offer */
    rng random;

    json_t *design_file;
    bool warned_incomplete;
    words command; /* of the main role's children */
    bool is_compile_command, searched;
    tune_generator *generator;

    /* What was decided, one entry a depth. */
    json_t *taken;     /* ids */
    json_t *points;    /* {"name", "ids"} */
    json_t *dumps;     /* of the plans taken */
    json_t *name_uses; /* point name -> how often it has come up */

    /* The scope being built. */
    VEC(trn_plan) plans;
    arena plan_text;
    trn_make_plans_fn *make_plans;
    void *make_plans_context;
    bool in_scope;
};

/* Picks one of the plans as an active tuner's role says, and records it. */
bool tune_choose(trn_tuner *tuner, const tune_offer *offer, size_t *chosen, trn_error *error);

/* Refuses a design file that was tuned for another input. */
bool tune_check_saved_input(const trn_tuner *tuner, trn_error *error);

/* The main role's search, which leaves the winner in `tuner->design`. */
bool tune_main_search(trn_tuner *tuner, trn_error *error);

#endif

/* The options of a check. */
#ifndef TRNTUNE_CHECK_SETTINGS_H
#define TRNTUNE_CHECK_SETTINGS_H

#include "base/options.h"
#include "base/words.h"

extern const option_spec check_options[];

/* A tuner's child is given its baseline, as check/screen.h writes it, in this option. */
#define CHECK_SCREEN_OPTION "internal-baseline"

/* With this one, `compile` holds a graph's program to the graph. */
#define CHECK_WINNER_OPTION "internal-check-winner"

typedef struct check_settings {
    const char *reference, *against; /* may be NULL */
    const char *against_grid;        /* the same */
    words against_parameters;
    words inputs; /* .npy files; none to generate them */
    uint64_t seed;
    double tolerance; /* negative if it was not given */
    bool allows_different_results;
} check_settings;

/* Free them also after a failure. */
bool check_settings_read(check_settings *settings, const trn_options *options, trn_error *error);
void check_settings_free(check_settings *settings);

#endif

/* The options of the lowering, and what they are read into. */
#ifndef TRNTUNE_LOWER_SETTINGS_H
#define TRNTUNE_LOWER_SETTINGS_H

#include "base/options.h"

/* The forms that each part of a graph takes on its way into the loop program. */
typedef enum lower_stage { LOWER_NO_STAGE, LOWER_FORMULA, LOWER_NEST } lower_stage;

typedef struct lower_settings {
    bool searches_layouts; /* by MCTS, rather than greedily */
    lower_stage printed;
    const trn_options *log;
} lower_settings;

extern const option_spec lower_options[];

/* Leaves `printed` to the pass table, which knows the stages' names. */
bool lower_settings_read(lower_settings *settings, const trn_options *options, trn_error *error);

#endif

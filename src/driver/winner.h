/* What a tuner asks before it keeps a design. The rest is in trntune/check.h. */
#ifndef TRNTUNE_DRIVER_WINNER_H
#define TRNTUNE_DRIVER_WINNER_H

#include "check/settings.h"
#include "driver/program.h"

/* For check_screen. Release it with free(). */
char *winner_screen_of(const trn_program *baseline, const check_settings *settings,
                       trn_error *error);

/* Whether a check takes about as long as a compile, so that a search can afford many. */
bool winner_check_is_cheap(const trn_program *baseline);

#endif

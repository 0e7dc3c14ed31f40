/* The flags that the tuner reads. */
#ifndef TRNTUNE_TUNE_OPTIONS_H
#define TRNTUNE_TUNE_OPTIONS_H

#include "base/options.h"

extern const option_spec tune_options[];

/* The row for a flag's name, which ends at a '=' or with the text. NULL if it is not ours. */
/* The file that "design" names, or NULL. */
const char *tune_design_option(const trn_options *options);

const option_spec *tune_option_find(const char *name);

#endif

/* Teaching the cost model from timings taken on a chip. */
#ifndef TRNTUNE_FIT_H
#define TRNTUNE_FIT_H

#include "trntune/options.h"

/* The `fit` command: writes a bundle for the option "ml-model-directory" into `folder`.
 *
 * `samples` is a table of instruction timings, neuron-explorer's JSON, a measurements.json of
 * whole-kernel timings, or a folder of such files. The option "target" picks the chip where the
 * samples hold several, and "ml-model-directory" names a bundle to build on.
 *
 * Returns the object that --json prints; release it with free(). */
TRN_API char *trn_fit(const char *samples, const char *folder, const trn_options *options,
                      trn_error *error);

#endif

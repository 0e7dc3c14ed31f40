/* Gathers every timing in a file or folder, and keeps those of one chip. */
#ifndef TRNTUNE_COST_LEARNED_EVIDENCE_H
#define TRNTUNE_COST_LEARNED_EVIDENCE_H

#include "cost/learned/measurements.h"
#include "cost/learned/samples.h"

typedef struct evidence {
    const target *chip;
    learned_samples instructions;
    measurement_list kernels;
    size_t other_chips; /* timings left out for that reason */
    arena strings;
} evidence;

/* The chip is that of --target, or else the one with the most timings. Finding none is an error.
 * Call evidence_free even after a failure. */
bool evidence_read(const char *path, const target *chosen, const trn_options *options,
                   evidence *found, trn_error *error);
void evidence_free(evidence *found);

#endif

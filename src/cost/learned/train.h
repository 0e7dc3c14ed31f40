/* Trains a learned model on instruction timings, and tests it on sizes that it did not see. */
#ifndef TRNTUNE_COST_LEARNED_TRAIN_H
#define TRNTUNE_COST_LEARNED_TRAIN_H

#include "cost/learned/samples.h"
#include "cost/oracle.h"

enum { TRAINED_BUNDLE, TRAINED_SILICON, TRAINED_VENDOR, TRAINED_MODELS };

/* Relative errors on the samples of the sizes left out. */
typedef struct training_error {
    bir_opcode opcode; /* BIR_OP_UNKNOWN for all of them together */
    size_t samples;
    double median[TRAINED_MODELS], mean[TRAINED_MODELS];
} training_error;

typedef struct training_report {
    VEC(training_error) errors;
    size_t formulas_kept; /* the cases whose line did worse */
} training_report;

/* Adds a line to `model` for each case in `samples`, in place of any that it had, unless the
 * formula does better. Sets the constants that the samples time directly. The samples are all of
 * one chip, and get reordered. */
bool learned_train(learned_samples *samples, silicon_model *constants, learned_model *model,
                   training_report *report, trn_error *error);

#endif

/* What stands behind the public trn_prediction. */
#ifndef TRNTUNE_DRIVER_PREDICT_H
#define TRNTUNE_DRIVER_PREDICT_H

#include "base/options.h"
#include "driver/program.h"
#include "sim/explain.h"
#include "trntune/predict.h"

#include <jansson.h>

struct trn_prediction {
    const trn_program *program;
    cost_oracle *oracle;
    simulation sim;
    sim_explanation why;
    json_t *result; /* what `sim --json` prints */
    char *result_text;
    trn_options log; /* the log function alone */
};

/* Writes the trace as one of the results in an output folder. */
bool predict_write_trace_in(const trn_prediction *prediction, const char *folder, trn_error *error);

#endif

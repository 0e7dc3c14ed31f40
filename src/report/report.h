/* The HTML report: the files under page/, with the data that they draw as one JSON object.
 * Every function that returns JSON gives NULL when memory runs out. */
#ifndef TRNTUNE_REPORT_REPORT_H
#define TRNTUNE_REPORT_REPORT_H

#include "base/json.h"
#include "sim/explain.h"
#include "tune/store/record.h"

/* The events. */
json_t *report_timeline(const simulation *sim, const sim_explanation *why);

/* How full SBUF, PSUM and HBM are over time. */
json_t *report_memory(const simulation *sim);

/* Adds to the object `wanted` the source lines that a prediction or a run's summary names. */
void report_want_lines(json_t *wanted, const json_t *answer);

/* The text around those lines. Only Python files and `input_path` are read. */
json_t *report_sources(json_t *wanted, const char *input_path);

/* [[evaluation, design], ...]: each that was the best so far, and an even sample of the rest. */
json_t *report_dots(const tune_record *record);

/* [{"message", "count", "designs"}, ...], by cause. */
json_t *report_failures(const tune_record *record);

/* A run's history, its failures, and how each choice of each decision fared. */
json_t *report_tuning(const tune_record *record);

bool report_write(const char *path, const json_t *data, trn_error *error);

#endif

/* Predicting how long a program takes, and why.
 *
 *     trn_program *program = trn_program_load("bir.json", options, &error);
 *     trn_prediction *prediction = trn_predict(program, options, &error);
 *     puts(trn_prediction_json(prediction));
 *
 * Any number of threads may predict from one program, and read one prediction. */
#ifndef TRNTUNE_PREDICT_H
#define TRNTUNE_PREDICT_H

#include "trntune/program.h"

typedef struct trn_prediction trn_prediction;

/* Simulates and explains. `program` must outlive the result. */
TRN_API trn_prediction *trn_predict(const trn_program *program, const trn_options *options,
                                    trn_error *error);
TRN_API void trn_prediction_free(trn_prediction *prediction);

/* The latency alone, for a fraction of the work. */
TRN_API bool trn_predict_latency(const trn_program *program, const trn_options *options,
                                 uint64_t *latency_ns, trn_error *error);

TRN_API uint64_t trn_prediction_latency_ns(const trn_prediction *prediction);

/* The object that `sim --json` prints. It belongs to the prediction. */
TRN_API const char *trn_prediction_json(const trn_prediction *prediction);

/* One run of one instruction. The strings are never NULL, and belong to the program. */
typedef struct trn_event {
    uint64_t start_ns, duration_ns;
    const char *engine; /* a key of "engines" in the JSON */
    const char *opcode;
    const char *name;  /* "" for an instruction without one, which files call "I-<instruction>" */
    const char *label; /* the graph's operator, or the kernel's function */
    const char *file;
    uint32_t line;
    uint32_t instruction; /* its place in the program */
    uint32_t core;
    bool critical; /* it lies on the critical path */
} trn_event;

/* Events are numbered from 0 in program order. Returns false past the last. */
TRN_API bool trn_prediction_event(const trn_prediction *prediction, size_t index, trn_event *event);

/* Writes a Chrome trace, compressed if `path` ends in ".gz". A file of the user's there is kept as
 * PATH.kept, with a warning to the log function that trn_predict was given. */
TRN_API bool trn_prediction_write_trace(const trn_prediction *prediction, const char *path,
                                        trn_error *error);

/* The object that `diff --json` prints; release it with free(). */
TRN_API char *trn_prediction_diff(const trn_prediction *before, const trn_prediction *after,
                                  trn_error *error);

#endif

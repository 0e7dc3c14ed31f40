/* Timings of single instructions, from a table or from neuron-explorer's JSON. */
#ifndef TRNTUNE_COST_LEARNED_SAMPLES_H
#define TRNTUNE_COST_LEARNED_SAMPLES_H

#include "cost/learned/model.h"

/* The load of an activation table is a sample of LoadActFuncSet, with size 0. */
typedef struct learned_sample {
    const target *chip; /* NULL if the file does not say */
    learned_case key;
    double size, ns;
} learned_sample;

typedef struct learned_samples {
    VEC(learned_sample) list;
    size_t skipped; /* timings of what BIR has no opcode for, such as semaphores */
} learned_samples;

/* Both append. A profile is full of what has no opcode, so only a table warns of that. */
bool samples_read_table(const char *path, const trn_options *options, learned_samples *samples,
                        trn_error *error);
bool samples_read_profile(const char *path, learned_samples *samples, trn_error *error);

/* A timing in the profiler's words. */
typedef struct sample_text {
    const char *engine, *instruction;
    const char *in_dtype, *out_dtype; /* "" where there is none */
    bool from_psum;
    double partitions; /* 0 if unknown */
    double size, ns;
} sample_text;

bool samples_add(learned_samples *samples, const target *chip, const sample_text *text,
                 trn_error *error);

#endif

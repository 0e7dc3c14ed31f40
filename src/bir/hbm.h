/* How much HBM a program needs. Parameters, constants and results stay throughout. Other tensors
 * are placed by their lifetimes, so those that are never live together share memory. */
#ifndef TRNTUNE_BIR_HBM_H
#define TRNTUNE_BIR_HBM_H

#include "bir/program.h"

typedef struct hbm_use {
    double parameter_bytes; /* with the constants */
    double result_bytes;    /* without those that take a parameter's memory */
    double temporary_bytes;
    uint32_t largest[3]; /* tensors, or BIR_NONE */
} hbm_use;

static inline double hbm_peak_bytes(const hbm_use *use) {
    return use->parameter_bytes + use->result_bytes + use->temporary_bytes;
}

/* Of a program with loops or without. Fails only when memory runs out. */
bool hbm_place(const bir_program *program, hbm_use *use, trn_error *error);

/* Fails with what the program needs, and its largest tensors. */
bool hbm_check_fit(const bir_program *program, const hbm_use *use, double capacity_bytes,
                   trn_error *error);

#endif

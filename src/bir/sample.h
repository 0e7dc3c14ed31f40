/* Part of a program's results, for a run that computes only what that part depends on. A sample
 * names elements and not instructions, so one serves every program with the same results. */
#ifndef TRNTUNE_BIR_SAMPLE_H
#define TRNTUNE_BIR_SAMPLE_H

#include "bir/program.h"

typedef struct bir_element_range {
    uint32_t result; /* from 0 */
    uint64_t first, count;
} bir_element_range;

/* In any order, and they may overlap. What lies outside the results is ignored. */
typedef VEC(bir_element_range) bir_sample;

/* Work is counted in the FLOPs of a matmul, and other instructions as the FLOPs that take as long
 * to interpret. A limit of 0 is none. */
typedef struct bir_sample_request {
    uint64_t seed;
    double work;
    size_t stores;
} bir_sample_request;

/* Appends all the results if they are within the limits. Else it takes the elements of as many
 * stores as are, and at least one: first the last and the first store of each result, then one of
 * each source line and shape of tile, then any. */
bool bir_sample_choose(const bir_program *program, const bir_sample_request *request,
                       bir_sample *sample, trn_error *error);

/* The work of a run. A NULL sample stands for all. */
bool bir_sample_work(const bir_program *program, const bir_sample *sample, double *work,
                     trn_error *error);

#endif

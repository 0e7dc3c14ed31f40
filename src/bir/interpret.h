/* Computes the values of a program without loops.
 *
 * Tiles live at their allocated addresses, in memory that starts as NaN, and instructions run in a
 * random order that respects only the edges and each lane's own order. So an overlap or a missed
 * hazard gives wrong values. A tile that has no address yet gets memory of its own.
 *
 * Every rank is run (bir/ranks.h). A sharded program takes and gives whole arrays. In any other,
 * an input is for all ranks, or has a further first dimension with an array for each. If one has,
 * so do the results; otherwise they are rank 0's.
 *
 * Threads share the work of one instruction at a time, and change no value. */
#ifndef TRNTUNE_BIR_INTERPRET_H
#define TRNTUNE_BIR_INTERPRET_H

#include "base/npy.h"
#include "bir/branch.h"
#include "bir/fault.h"
#include "bir/sample.h"
#include "bir/shown.h"

typedef struct bir_run {
    /* One for each parameter. A float that NumPy lacks travels as its bits (bfloat16 as uint16).
     * Any other array is converted by value, and refused if it may hold bits or a value does not
     * fit. */
    const npy_array *inputs;
    size_t input_count;
    uint64_t seed;
    bool in_order;            /* program order, for a program that has no edges yet */
    const bir_sample *sample; /* if not NULL, only what it depends on runs */
    size_t threads;           /* 0: one for each core */
    bir_shown *shown;         /* if not NULL, gains what each DevicePrint reads, in no order */
} bir_run;

typedef struct bir_result {
    npy_array array;
    bir_dtype dtype;
    bool *computed; /* of each element, after a sampled run; else NULL */
} bir_result;

/* The VEC macros work on it.
 *
 * Padding and masked lanes often hold nonsense in a right kernel, so a fault is listed only if it
 * bears on what was computed. Where the chip's value is undefined, a second run puts another value
 * there, and the fault counts if a result changes. If a result holds a NaN or an infinity, the
 * first instruction to make one is looked for among those that this element depends on. An index
 * that leads a transfer out of its tensor always counts, since it stops the chip. */
typedef struct bir_results {
    bir_result *items;
    size_t count, capacity;
    bir_faults faults;
} bir_results;

/* A fault is no failure, but a branch whose assumption does not hold is.
 * On success the caller frees `results`. */
bool bir_interpret(const bir_program *program, const bir_run *run, bir_results *results,
                   trn_error *error);
void bir_results_free(bir_results *results);

/* A tensor as an array without data. It is flat if its shape does not tell its size. */
npy_array bir_array_form(const bir_program *program, const bir_tensor *tensor);

/* The same for a parameter, as a run takes it: the whole array, if the tensor is a shard. */
npy_array bir_parameter_form(const bir_program *program, const bir_tensor *tensor);

/* Gives each input the form of its parameter, as a run would. */
bool bir_convert_inputs(const bir_program *program, npy_array *inputs, size_t count,
                        trn_error *error);

/* Runs just what the branches depend on, past any wrong assumption, and appends them in program
 * order. The caller frees `branches`, even on failure. */
bool bir_find_branches(const bir_program *program, const bir_run *run, bir_branches *branches,
                       trn_error *error);

/* Element `index` as a number, whatever its dtype. */
double bir_result_number(const bir_result *result, size_t index);

/* The first of that kind, or NULL. */
const bir_fault *bir_fault_find(const bir_results *results, bir_fault_kind kind);

#endif

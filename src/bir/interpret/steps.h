/* The stages of a run. */
#ifndef TRNTUNE_BIR_INTERPRET_STEPS_H
#define TRNTUNE_BIR_INTERPRET_STEPS_H

#include "bir/interpret.h"
#include "bir/interpret/demand.h"
#include "bir/interpret/execute.h"

/* inputs.c: fills the parameters' storage. */
bool check_input_count(const bir_program *program, size_t count, trn_error *error);
bool check_input(const bir_program *program, const bir_tensor *tensor, const npy_array *given,
                 const npy_array *form, trn_error *error);
bool bind_inputs(memory *state, const npy_array *inputs, trn_error *error);

/* results.c: takes the results' storage, and marks a sample in them. */
bool collect_results(memory *state, bir_results *results, trn_error *error);
bool mark_computed(const bir_sample *sample, bir_results *results, trn_error *error);
void bir_result_free(bir_result *result);

/* order.c: runs the instructions, or only what `needs` holds if that is not NULL. */
bool run_instructions(executor *ranks, const bir_run *run, const need *needs);

/* run.c: joins those into one run, which lists every fault that it sees. Its inputs and results
 * are those of each rank in turn. The caller frees `results`, even on failure. */
bool run_once(const bir_program *program, const bir_run *run, watch watched, bir_results *results,
              trn_error *error);

/* diagnose.c: makes further runs, to leave just the faults that bear on the results. */
bool diagnose(const bir_program *program, const bir_run *run, bir_results *results,
              trn_error *error);

#endif

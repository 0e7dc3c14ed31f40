/* Finds the instructions that a sample of the results depends on. It goes by the accesses and not
 * the edges, so that a missing edge still shows in the run. */
#ifndef TRNTUNE_BIR_INTERPRET_DEMAND_H
#define TRNTUNE_BIR_INTERPRET_DEMAND_H

#include "bir/sample.h"

typedef struct demand demand;

/* Both return NULL when memory runs out. The flags, one for each instruction, last until the next
 * call. */
demand *demand_open(const bir_program *program);
const bool *demand_trace(demand *self, const bir_sample *sample);
void demand_close(demand *self);

#endif

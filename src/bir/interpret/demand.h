/* Finds the parts of instructions that a sample of the results depends on. It goes by the accesses
 * and not the edges, so that a missing edge still shows in the run. */
#ifndef TRNTUNE_BIR_INTERPRET_DEMAND_H
#define TRNTUNE_BIR_INTERPRET_DEMAND_H

#include "bir/interpret/window.h"
#include "bir/sample.h"

typedef struct need {
    window window;
    bool is_needed;
} need;

typedef struct demand demand;

/* Both return NULL when memory runs out. There is a need for each instruction, and they last until
 * the next call. With `whole`, every needed instruction gets all of its inputs. */
demand *demand_open(const bir_program *program, bool whole);
const need *demand_trace(demand *self, const bir_sample *sample);
void demand_close(demand *self);

#endif

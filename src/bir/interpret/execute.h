/* Runs one instruction at a time, and notes the faults of each. */
#ifndef TRNTUNE_BIR_INTERPRET_EXECUTE_H
#define TRNTUNE_BIR_INTERPRET_EXECUTE_H

#include "bir/interpret.h"
#include "bir/interpret/machine.h"

/* What a run does beyond computing. */
typedef struct watch {
    bool non_finite;        /* it looks for who makes a NaN or an infinity, which is slow */
    bool garbles;           /* it gives far-fetched values where the chip's are undefined */
    const bir_fault *only;  /* if not NULL, just at this fault's source line */
    bir_branches *branches; /* if not NULL, it lists them here, and lets their assumptions fail */
    bir_shown *shown;       /* as in bir_run */
} watch;

typedef struct executor {
    machine chip;
    watch watch;
    bir_faults *faults; /* in no order */
    VEC(unsigned char) scratch;
    trn_error *error;
} executor;

bool executor_run(executor *self, uint32_t instr, window part);

/* For an instruction that the caller carries out on `chip`, between these two. */
bool executor_begin(executor *self, uint32_t instr);
bool executor_end(executor *self);

#endif

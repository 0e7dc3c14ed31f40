/* Holds a rolled program to its trace. It shares nothing with the search for expressions. */
#ifndef TRNTUNE_KERNEL_ROLL_PROOF_H
#define TRNTUNE_KERNEL_ROLL_PROOF_H

#include "bir/program.h"

/* Fails unless `rolled` unrolls to the instructions of `trace`, on the same elements of tensors
 * that correspond one to one. A tile may have become larger. */
bool roll_prove(const bir_program *trace, const bir_program *rolled, trn_error *error);

#endif

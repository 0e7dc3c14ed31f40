/* Makes one function of those of a program, as an NKI kernel is one text for all its cores. */
#ifndef TRNTUNE_EMIT_PREPARE_CORES_H
#define TRNTUNE_EMIT_PREPARE_CORES_H

#include "loop/tree.h"

void emit_join_cores(loop_tree *tree);

#endif

/* A nest as text for people. Nothing reads it back. */
#ifndef TRNTUNE_LOWER_NEST_PRINT_H
#define TRNTUNE_LOWER_NEST_PRINT_H

#include "base/buffer.h"
#include "lower/nest/nest.h"

/* Of a nest that nest_measure has seen, since a tile goes by the place of its declaration. */
void nest_print(buffer *out, const graph *g, const formula *f, const nest_block *nest);

#endif

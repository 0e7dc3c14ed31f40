/* A formula as text for people. Nothing reads it back. */
#ifndef TRNTUNE_LOWER_FORMULA_PRINT_H
#define TRNTUNE_LOWER_FORMULA_PRINT_H

#include "base/buffer.h"
#include "lower/formula/formula.h"

/* Its axes, a line for each term, and its stores. */
void formula_print(buffer *out, const graph *g, const formula *f);

/* The name of an array in HBM, with its number: "x.0". */
void formula_print_buffer(buffer *out, const graph *g, uint32_t array);

#endif

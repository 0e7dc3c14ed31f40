/* Arithmetic on 64-bit integers that are held as two u32. */
#ifndef TRNTUNE_LOWER_WORDS_H
#define TRNTUNE_LOWER_WORDS_H

#include "lower/legalize/rewrite.h"

typedef struct words {
    graph_id low, high;
} words;

/* `x` has any type of up to 32 bits. A float is truncated and saturates, as XLA converts it. */
words words_from(graph_build *b, graph_id x, bool is_signed);
graph_id words_convert(graph_build *b, words x, bool is_signed, graph_type to);

/* The nearest s32. */
graph_id words_saturate(graph_build *b, words x, bool is_signed);

words words_select(graph_build *b, graph_id condition, words yes, words no);
graph_id words_compare(graph_build *b, graph_direction direction, words x, words y, bool is_signed);

/* A sum, difference, negation, product, shift or bitwise operation. */
words words_apply(graph_build *b, graph_opcode opcode, words x, words y);

#endif

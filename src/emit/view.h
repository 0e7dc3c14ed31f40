/* An access as a chain of NKI's views: t.reshape(shape).permute(order)[parts], then broadcasts. */
#ifndef TRNTUNE_EMIT_VIEW_H
#define TRNTUNE_EMIT_VIEW_H

#include "emit/writer.h"

typedef struct emit_subscript {
    const linear *start, *count;
    int64_t step; /* 0: a single index, which drops the dimension */
} emit_subscript;

typedef struct emit_view {
    emit_shape shape;
    int64_t order[BIR_MAX_RANK];
    emit_subscript parts[BIR_MAX_RANK]; /* by dimension of `shape` */
    unsigned added, broadcast; /* by dim of the pattern: it needs expand_dim, and broadcast */
} emit_view;

/* For a tensor that is declared with `shape`. False if only an access pattern can say it. */
bool emit_find_view(emit_writer *w, const emit_shape *shape, const emit_use *use, emit_view *view);

/* The last index that the subscript takes. */
const linear *emit_last_index(emit_writer *w, const emit_subscript *part);

/* Splits a dimension, from `first` on, in two, so that the outer part has that stride. */
bool emit_cut(emit_shape *shape, int first, int64_t stride);

/* access.c: what follows the tensor's name. */
const char *emit_view_text(emit_writer *w, const emit_shape *declared, const emit_use *use,
                           const emit_view *view);

#endif

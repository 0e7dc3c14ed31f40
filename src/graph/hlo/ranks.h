/* Spells out the short forms of replica groups, as the attribute `ranks`. */
#ifndef TRNTUNE_GRAPH_HLO_RANKS_H
#define TRNTUNE_GRAPH_HLO_RANKS_H

#include "graph/hlo/module.h"

typedef struct {
    int64_t *at;
    size_t count;
} hlo_numbers;

/* Devices along named axes, the last of which counts fastest. */
typedef struct {
    hlo_numbers sizes;
    hlo_numbers devices; /* none: they are numbered in order */
    /* What a group runs along, three numbers for each: an axis, how many parts of it come before,
     * and the part's size, which is 0 for all of it. */
    hlo_numbers used;
} hlo_mesh;

void hlo_numbers_add(graph_context *context, hlo_numbers *numbers, int64_t number);

/* 0, 1, 2, ... in an array of `sizes`, read with its dimensions in `order`, if that has any. */
hlo_numbers hlo_transposed_iota(graph_context *context, hlo_numbers sizes, hlo_numbers order);

/* Each `size` of `ranks` are a group. A negative rank is padding. */
void hlo_add_groups(graph_context *context, hlo_instruction *to, hlo_numbers ranks, int64_t size);
void hlo_add_mesh_groups(graph_context *context, hlo_instruction *to, const hlo_mesh *mesh);

#endif

/* What a scatter's indexing says of where its windows can lie. */
#ifndef TRNTUNE_LOWER_SURVEY_H
#define TRNTUNE_LOWER_SURVEY_H

#include "lower/accelerate/windows.h"

/* Each dimension of the array is of one of three kinds. */
typedef struct survey {
    graph_shape array;
    windows w;
    graph_id updates;      /* with the batch first */
    graph_dims aligned;    /* an iota along a batch dimension counts through it */
    graph_dims along;      /* those batch dimensions */
    graph_dims moving;     /* the other ones in which the windows have a choice of start */
    graph_dims still;      /* the rest */
    int64_t count, groups; /* of all the windows, and of the aligned elements */
    int64_t places, width; /* the elements of the moving dimensions, and of a window */
    bool may_straddle;     /* two windows may overlap in part */
} survey;

survey survey_of(graph_build *b, const graph_node *node);

/* For each window, its number among the places of the dimensions `dims`, or -1 if it lies outside
 * the array. There must be few enough for f32. */
graph_id survey_places(graph_build *b, const survey *s, const graph_dims *dims);

/* `x` begins with the batch's dimensions. It becomes [group, window, the rest]. */
graph_id survey_by_groups(graph_build *b, const survey *s, graph_id x);

#endif

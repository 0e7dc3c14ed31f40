/* Select-and-scatter, the gradient of a max pool. Each place in the window is one strided slice on
 * the way in, and one pad on the way back. */
#include "graph/hlo/formula.h"

enum { MAX_PLACES = 256 };

typedef struct {
    int rank;
    graph_window window[GRAPH_MAX_RANK];
    const graph_shape *input, *pooled;
} pooling;

/* The first callee says whether the element chosen so far stays. */
static graph_direction keeping_direction(hlo_step *step, graph_type type) {
    graph_build *b = step->b;
    graph_shape scalar = {.type = type};
    graph_id x = graph_build_placeholder(b, &scalar), y = graph_build_placeholder(b, &scalar);
    hlo_value keeps = hlo_call(step, 0, (hlo_value[]){hlo_array(x), hlo_array(y)}, 2);
    const graph_node *root = graph_node_of(b, hlo_as_array(step, keeps));
    GRAPH_REQUIRE(b,
                  root->opcode == GRAPH_COMPARE && root->direction >= GRAPH_LT &&
                      root->operands[0] == x && root->operands[1] == y,
                  "select-and-scatter is supported only as the gradient of a max or min pool");
    return root->direction;
}

/* Where the elements at a place in the window lie in the input. Padding makes some edges negative.
 */
static graph_pad spacing_of(const pooling *p, int64_t place) {
    graph_pad pad = {{.count = p->rank}, {.count = p->rank}, {.count = p->rank}};
    for (int d = p->rank; d-- > 0; place /= p->window[d].size) {
        const graph_window *window = &p->window[d];
        pad.low.at[d] = place % window->size * window->window_dilation - window->pad_low;
        pad.interior.at[d] = window->stride - 1;
        pad.high.at[d] =
            p->input->dims[d] - pad.low.at[d] - (p->pooled->dims[d] - 1) * window->stride - 1;
    }
    return pad;
}

static graph_id elements_at(graph_build *b, const pooling *p, graph_id padded, int64_t place) {
    graph_pad spacing = spacing_of(p, place);
    graph_slice slice = {spacing.low, spacing.low, spacing.interior};
    for (int d = 0; d < p->rank; d++) {
        slice.start.at[d] += p->window[d].pad_low;
        slice.stride.at[d] = p->window[d].stride;
        slice.limit.at[d] = slice.start.at[d] + (p->pooled->dims[d] - 1) * slice.stride.at[d] + 1;
    }
    return graph_build_slice(b, padded, &slice);
}

/* For each window, the number of the place that it chooses. */
static graph_id chosen_places(hlo_step *step, const pooling *p, int64_t places) {
    graph_build *b = step->b;
    graph_direction keeping = keeping_direction(step, p->input->type);
    graph_opcode extreme = keeping >= GRAPH_GT ? GRAPH_MAXIMUM : GRAPH_MINIMUM;
    graph_pad edges = {{.count = p->rank}, {.count = p->rank}, {.count = p->rank}};
    for (int d = 0; d < p->rank; d++) {
        edges.low.at[d] = p->window[d].pad_low;
        edges.high.at[d] = p->window[d].pad_high;
    }
    graph_id worst = graph_build_splat(b, &(graph_shape){.type = p->input->type},
                                       graph_identity(extreme, p->input->type));
    graph_id padded = graph_build_pad(b, hlo_operand(step, 0), worst, &edges);
    graph_id best = elements_at(b, p, padded, 0);
    graph_shape numbers = graph_retyped(p->pooled, GRAPH_F32);
    graph_id chosen = graph_build_splat(b, &numbers, 0);
    for (int64_t place = 1; place < places; place++) {
        graph_id next = elements_at(b, p, padded, place);
        chosen = graph_build_select(b, graph_build_compare(b, keeping, best, next), chosen,
                                    graph_build_splat(b, &numbers, (double)place));
        best = graph_build_binary(b, extreme, best, next);
    }
    return chosen;
}

graph_id hlo_select_and_scatter(hlo_step *step) {
    graph_build *b = step->b;
    graph_id source = hlo_operand(step, 1);
    pooling p = {.input = graph_shape_of(b, hlo_operand(step, 0)),
                 .pooled = graph_shape_of(b, source)};
    p.rank = p.input->rank;
    hlo_window(step, p.window, p.rank);
    int64_t places = 1;
    for (int d = 0; d < p.rank; d++) {
        GRAPH_REQUIRE(b,
                      p.pooled->rank == p.rank && p.window[d].base_dilation == 1 &&
                          p.pooled->dims[d] ==
                              graph_windowed_size(b, p.input->dims[d], &p.window[d]),
                      "%s does not have one element for each window", graph_describe(b, source));
        places *= p.window[d].size;
        GRAPH_REQUIRE(b, places <= MAX_PLACES, "a window of more than %d elements is not supported",
                      MAX_PLACES);
    }
    graph_opcode combiner = hlo_combiner(step, 1, p.pooled->type, false);
    graph_id nothing = graph_build_splat(b, &(graph_shape){.type = p.pooled->type},
                                         graph_identity(combiner, p.pooled->type));
    graph_id chosen = chosen_places(step, &p, places);
    graph_id result = graph_build_spread(b, hlo_operand(step, 2), p.input);
    for (int64_t place = 0; place < places; place++) {
        graph_id share = graph_build_select(b, COMPARE(EQ, chosen, (double)place), source,
                                            graph_build_spread(b, nothing, p.pooled));
        graph_pad spacing = spacing_of(&p, place);
        result =
            graph_build_binary(b, combiner, result, graph_build_pad(b, share, nothing, &spacing));
    }
    return result;
}

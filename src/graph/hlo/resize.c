/* torch-xla's custom calls that resize an image of [batch, row, column, feature], and their
 * gradients. Two digits of backend_config say whether corners align, and whether pixels are taken
 * at their centres. */
#include "graph/hlo/formula.h"

#include <string.h>

typedef struct {
    bool is_bilinear, is_gradient, aligns_corners, uses_centres;
} resizing;

/* [after, before]: the share that each pixel has in each new one, along one dimension. */
static graph_id weights_for(graph_build *b, resizing how, int64_t before, int64_t after) {
    graph_shape matrix = {GRAPH_F32, 2, {after, before}};
    int edge = how.aligns_corners && after > 1;
    graph_id place = WITH(ADD, graph_build_iota(b, &matrix, 0), how.uses_centres ? 0.5 : 0);
    place = WITH(MULTIPLY, place, (double)(before - edge) / (double)(after - edge));
    if (how.is_bilinear)
        place = WITH(ADD, place, how.uses_centres ? -0.5 : 0);
    else
        place = UNARY(FLOOR, WITH(ADD, place, how.aligns_corners ? 0.5 : 0));
    place = WITH(MINIMUM, WITH(MAXIMUM, place, 0), (double)before - 1);
    graph_id distance = UNARY(ABS, BINARY(SUBTRACT, place, graph_build_iota(b, &matrix, 1)));
    return WITH(MAXIMUM, WITH(ADD, UNARY(NEGATE, distance), 1), 0);
}

static graph_id by_weights(graph_build *b, resizing how, graph_id x, int dimension, int64_t size) {
    graph_shape shape = *graph_shape_of(b, x);
    int64_t given = shape.dims[dimension];
    graph_id weights =
        how.is_gradient ? weights_for(b, how, size, given) : weights_for(b, how, given, size);
    graph_dot dot = {.lhs_contracting = {1, {!how.is_gradient}},
                     .rhs_contracting = {1, {dimension}}};
    x = graph_build_dot(b, graph_build_convert(b, weights, shape.type), x, &dot, shape.type);
    return graph_build_move_dimension(b, x, 0, dimension);
}

/* Each pixel is repeated, so the gradient adds up the repeats. */
static graph_id by_repeats(graph_build *b, resizing how, graph_id x, const graph_shape *small,
                           const graph_shape *large) {
    const int64_t *from = small->dims, *to = large->dims;
    graph_shape repeats = {
        .rank = 6, .dims = {to[0], from[1], to[1] / from[1], from[2], to[2] / from[2], to[3]}};
    if (!how.is_gradient)
        return graph_build_broadcast(b, x, &repeats, &(graph_dims){4, {0, 1, 3, 5}});
    x = graph_build_reshape(b, graph_build_convert(b, x, GRAPH_F32), &repeats);
    return graph_build_reduce(b, GRAPH_ADD, x, &(graph_dims){2, {2, 4}});
}

hlo_value hlo_resize(hlo_step *step) {
    graph_build *b = step->b;
    const char *target = hlo_text(step, "custom_call_target", "");
    const char *config = hlo_text(step, "backend_config", "");
    config += strcspn(config, "01");
    resizing how = {.is_bilinear = strstr(target, "Bilinear") != NULL,
                    .is_gradient = strstr(target, "Grad") != NULL,
                    .aligns_corners = config[0] == '1',
                    .uses_centres = config[0] && config[1] == '1'};
    graph_id x = hlo_operand(step, 0);
    graph_shape given = *graph_shape_of(b, x);
    const graph_shape *result = hlo_declared(step, 0);
    GRAPH_REQUIRE(b, given.rank == 4 && result->rank == 4, "an image must have 4 dimensions");
    const graph_shape *before = how.is_gradient ? result : &given;
    const graph_shape *after = how.is_gradient ? &given : result;
    if (!how.is_bilinear && !how.aligns_corners && after->dims[1] % before->dims[1] == 0 &&
        after->dims[2] % before->dims[2] == 0)
        return hlo_as_declared(step, by_repeats(b, how, x, before, after), 0);
    x = graph_type_is_float(given.type) ? x : hlo_wide_operand(step, 0);
    for (int d = 1; d <= 2; d++)
        x = given.dims[d] == result->dims[d] ? x : by_weights(b, how, x, d, result->dims[d]);
    return hlo_array(hlo_narrowed(step, x));
}

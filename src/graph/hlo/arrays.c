/* The opcodes that graph/build has itself, but that have attributes to be read. */
#include "graph/hlo/step.h"
#include "graph/opcodes.h"
#include "graph/scalar.h"

#include <inttypes.h>
#include <string.h>

static bool outgrows_doubles(const hlo_instruction *constant, graph_type type) {
    for (size_t i = 0; constant->long_literal && i < constant->literal_count; i++)
        if (graph_to_bits(type, constant->literal[i]) != constant->long_literal[i])
            return true;
    return false;
}

static graph_id constant(hlo_step *step) {
    graph_build *b = step->b;
    hlo_instruction *instruction = step->instruction;
    const graph_shape *shape = hlo_declared(step, 0);
    if (instruction->is_elided) {
        if (!instruction->stand_in) {
            instruction->stand_in = 1 + graph_build_parameter(b, shape);
            b->graph.elided_constant_count++;
        }
        return instruction->stand_in - 1;
    }
    bool is_long = outgrows_doubles(instruction, shape->type);
    if (instruction->literal_count == 1 && is_long) {
        graph_shape scalar = {.type = shape->type};
        return graph_build_spread(
            b, graph_build_long_constant(b, &scalar, instruction->long_literal), shape);
    }
    if (instruction->literal_count == 1)
        return graph_build_splat(b, shape, instruction->literal[0]);
    GRAPH_REQUIRE(b, (int64_t)instruction->literal_count == graph_shape_elements(shape),
                  "%s has %" PRId64 " elements, but %zu are given",
                  graph_describe_shape(b->context, shape), graph_shape_elements(shape),
                  instruction->literal_count);
    return is_long ? graph_build_long_constant(b, shape, instruction->long_literal)
                   : graph_build_constant(b, shape, instruction->literal);
}

static graph_id iota(hlo_step *step) {
    return graph_build_iota(step->b, hlo_declared(step, 0), hlo_integer(step, "iota_dimension", 0));
}

static graph_id convert(hlo_step *step) {
    return graph_build_convert(step->b, hlo_operand(step, 0), hlo_declared(step, 0)->type);
}

static graph_id compared(hlo_step *step, uint32_t operand) {
    graph_id x = hlo_operand(step, operand);
    graph_type type = graph_shape_of(step->b, x)->type;
    if (!graph_type_is_float(type) || strcmp(hlo_text(step, "type", ""), "TOTALORDER") != 0)
        return x;
    GRAPH_REQUIRE(step->b, type != GRAPH_F64, "the chip has no f64; convert it to f32");
    return graph_build_total_order(step->b, x);
}

static graph_id compare(hlo_step *step) {
    const char *name = hlo_text(step, "direction", "");
    graph_id x = compared(step, 0), y = compared(step, 1);
    for (graph_direction direction = GRAPH_EQ; direction <= GRAPH_GE; direction++)
        if (strcmp(name, graph_direction_name(direction)) == 0)
            return graph_build_compare(step->b, direction, x, y);
    graph_fail(step->b->context, "the direction must be EQ, NE, LT, LE, GT or GE, not '%s'", name);
}

static graph_id select_(hlo_step *step) {
    const graph_id *x = hlo_operands_from(step, 0);
    return graph_build_select(step->b, x[0], x[1], x[2]);
}

static graph_id broadcast(hlo_step *step) {
    graph_dims dimensions = hlo_dims(step, "dimensions");
    return graph_build_broadcast(step->b, hlo_operand(step, 0), hlo_declared(step, 0), &dimensions);
}

static graph_id reshape(hlo_step *step) {
    return graph_build_reshape(step->b, hlo_operand(step, 0), hlo_declared(step, 0));
}

static graph_id transpose(hlo_step *step) {
    graph_dims dimensions = hlo_dims(step, "dimensions");
    return graph_build_transpose(step->b, hlo_operand(step, 0), &dimensions);
}

static graph_id reverse(hlo_step *step) {
    graph_dims dimensions = hlo_dims(step, "dimensions");
    return graph_build_reverse(step->b, hlo_operand(step, 0), &dimensions);
}

static graph_id slice(hlo_step *step) {
    graph_slice ranges = {hlo_dims(step, "slice_start"), hlo_dims(step, "slice_limit"),
                          hlo_dims(step, "slice_stride")};
    return graph_build_slice(step->b, hlo_operand(step, 0), &ranges);
}

static graph_id concatenate(hlo_step *step) {
    graph_id *parts = GRAPH_NEW(step->b->context, graph_id, step->count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < step->count; i++)
        if (step->operands[i].kind != HLO_EMPTY_VALUE)
            parts[count++] = hlo_operand(step, i);
    GRAPH_REQUIRE(step->b, count > 0, "there is nothing to concatenate");
    return graph_build_concatenate(step->b, parts, count, hlo_integer(step, "dimensions", 0));
}

static graph_id pad(hlo_step *step) {
    graph_id value = hlo_operand(step, 1);
    if (step->operands[0].kind == HLO_EMPTY_VALUE)
        return graph_build_spread(step->b, value, hlo_declared(step, 0));
    graph_pad padding = {hlo_dims(step, "pad_low"), hlo_dims(step, "pad_high"),
                         hlo_dims(step, "pad_interior")};
    return graph_build_pad(step->b, hlo_operand(step, 0), value, &padding);
}

static graph_id dynamic_slice(hlo_step *step) {
    graph_id x = hlo_operand(step, 0);
    graph_dims sizes = hlo_dims(step, "dynamic_slice_sizes");
    return graph_build_dynamic_slice(step->b, x, hlo_operands_from(step, 1), step->count - 1,
                                     &sizes);
}

static graph_id dynamic_update_slice(hlo_step *step) {
    graph_id x = hlo_operand(step, 0), update = hlo_operand(step, 1);
    return graph_build_dynamic_update_slice(step->b, x, update, hlo_operands_from(step, 2),
                                            step->count - 2);
}

static graph_id gather(hlo_step *step) {
    graph_general_indexing how = {
        {hlo_dims(step, "offset_dims"), hlo_dims(step, "collapsed_slice_dims"),
         hlo_dims(step, "start_index_map"), hlo_dims(step, "slice_sizes"), 0},
        hlo_dims(step, "operand_batching_dims"),
        hlo_dims(step, "start_indices_batching_dims"),
        hlo_integer(step, "index_vector_dim", 0),
    };
    return graph_build_gather(step->b, hlo_operand(step, 0), hlo_operand(step, 1), how);
}

static graph_id scatter(hlo_step *step) {
    graph_general_indexing how = {
        {.window_dims = hlo_dims(step, "update_window_dims"),
         .collapsed_dims = hlo_dims(step, "inserted_window_dims"),
         .index_map = hlo_dims(step, "scatter_dims_to_operand_dims")},
        hlo_dims(step, "input_batching_dims"),
        hlo_dims(step, "scatter_indices_batching_dims"),
        hlo_integer(step, "index_vector_dim", 0),
    };
    const graph_id *x = hlo_operands_from(step, 0);
    graph_opcode combiner = hlo_combiner(step, 0, graph_shape_of(step->b, x[0])->type, true);
    return graph_build_scatter(step->b, x[0], x[1], x[2], how, combiner);
}

static graph_id dot(hlo_step *step) {
    graph_dot numbers = {hlo_dims(step, "lhs_batch_dims"), hlo_dims(step, "rhs_batch_dims"),
                         hlo_dims(step, "lhs_contracting_dims"),
                         hlo_dims(step, "rhs_contracting_dims")};
    return graph_build_dot(step->b, hlo_operand(step, 0), hlo_operand(step, 1), &numbers,
                           hlo_declared(step, 0)->type);
}

static graph_id recurrence(hlo_step *step) {
    const graph_id *x = hlo_operands_from(step, 0);
    return graph_build_recurrence(step->b, x[0], x[1], x[2], hlo_integer(step, "reversed", 0) != 0);
}

static graph_id convolution(hlo_step *step) {
    graph_build *b = step->b;
    graph_dims in = hlo_dims(step, "input_dims"), weights = hlo_dims(step, "kernel_dims");
    graph_dims out = hlo_dims(step, "output_dims");
    GRAPH_REQUIRE(b, in.count >= 2 && weights.count == in.count && out.count == in.count,
                  "the dimension labels are missing or differ in length");
    GRAPH_REQUIRE(b, in.count - 2 <= GRAPH_MAX_SPATIAL,
                  "more than %d spatial dimensions are not supported", GRAPH_MAX_SPATIAL);
    graph_convolution c = {.spatial_count = in.count - 2,
                           .input_batch = (int)in.at[0],
                           .input_feature = (int)in.at[1],
                           .kernel_input = (int)weights.at[0],
                           .kernel_output = (int)weights.at[1],
                           .output_batch = (int)out.at[0],
                           .output_feature = (int)out.at[1],
                           .feature_groups = hlo_integer(step, "feature_group_count", 1),
                           .batch_groups = hlo_integer(step, "batch_group_count", 1)};
    hlo_window(step, c.window, c.spatial_count);
    graph_id kernel = hlo_operand(step, 1);
    graph_dims is_reversed = hlo_dims(step, "window_rhs_reversal"), reversed = {0};
    for (int i = 0; i < c.spatial_count; i++) {
        c.input_spatial[i] = (int)in.at[2 + i];
        c.kernel_spatial[i] = (int)weights.at[2 + i];
        c.output_spatial[i] = (int)out.at[2 + i];
        graph_check_dimension(b, c.kernel_spatial[i], graph_shape_of(b, kernel));
        if (c.window[i].size == 0) /* StableHLO does not repeat it */
            c.window[i].size = graph_shape_of(b, kernel)->dims[c.kernel_spatial[i]];
        if (is_reversed.at[i])
            graph_dims_append(b, &reversed, c.kernel_spatial[i]);
    }
    kernel = graph_build_reverse(b, kernel, &reversed);
    return graph_build_convolution(b, hlo_operand(step, 0), kernel, &c,
                                   hlo_declared(step, 0)->type);
}

const hlo_rule hlo_array_rules[] = {
    {"constant", 0, .array = constant},
    {"iota", 0, .array = iota},
    {"convert", 1, .array = convert},
    {"compare", 2, .array = compare},
    {"select", 3, .array = select_},
    {"broadcast", 1, .array = broadcast},
    {"reshape", 1, .array = reshape},
    {"transpose", 1, .array = transpose},
    {"reverse", 1, .array = reverse},
    {"slice", 1, .array = slice},
    {"concatenate", -1, .array = concatenate},
    {"pad", 2, .array = pad},
    {"dynamic-slice", -1, .array = dynamic_slice},
    {"dynamic-update-slice", -1, .array = dynamic_update_slice},
    {"gather", 2, .array = gather},
    {"scatter", 3, .array = scatter},
    {"dot", 2, .array = dot},
    {"recurrence", 3, .array = recurrence},
    {"convolution", 2, .array = convolution},
    {0},
};

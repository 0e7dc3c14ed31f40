/* Gives the fields of a protobuf instruction the names that HLO text has for them, and decodes
 * constants. */
#include "graph/proto/instruction.h"

#include "graph/hlo/ranks.h"
#include "graph/scalar.h"

#include <string.h>

static void add_list(graph_context *context, hlo_instruction *to, const char *name,
                     const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        hlo_add(context, to, name, values[i]);
}

/* These two use `context` and `to`. */
#define ADD(name, value) hlo_add(context, to, name, value)
#define ADD_LIST(name, message, field) \
    add_list(context, to, name, (message)->field, (message)->n_##field)
#define ADD_IF_SET(name, value) ((value) ? ADD(name, value) : (void)0)

static void read_ranges(graph_context *context, const Hlopb__Instruction *from,
                        hlo_instruction *to) {
    for (size_t i = 0; i < from->n_slice_dimensions; i++) {
        ADD("slice_start", from->slice_dimensions[i]->start);
        ADD("slice_limit", from->slice_dimensions[i]->limit);
        ADD("slice_stride", from->slice_dimensions[i]->stride);
    }
    for (size_t i = 0; from->padding_config && i < from->padding_config->n_dimensions; i++) {
        const Hlopb__Padding__Side *side = from->padding_config->dimensions[i];
        ADD("pad_low", side->edge_padding_low);
        ADD("pad_high", side->edge_padding_high);
        ADD("pad_interior", side->interior_padding);
    }
    for (size_t i = 0; from->window && i < from->window->n_dimensions; i++) {
        const Hlopb__Window__Side *side = from->window->dimensions[i];
        ADD("window_size", side->size);
        ADD("window_stride", side->stride);
        ADD("window_pad", side->padding_low);
        ADD("window_pad", side->padding_high);
        ADD("window_lhs_dilate", side->base_dilation);
        ADD("window_rhs_dilate", side->window_dilation);
        ADD("window_rhs_reversal", side->window_reversal);
    }
}

static void read_contraction(graph_context *context, const Hlopb__Instruction *from,
                             hlo_instruction *to) {
    const Hlopb__RaggedDot *ragged = from->ragged_dot_dimension_numbers;
    const Hlopb__Dot *dot = ragged ? ragged->dot_dimension_numbers : from->dot_dimension_numbers;
    if (ragged) {
        ADD_LIST("lhs_ragged_dims", ragged, lhs_ragged_dimensions);
        ADD_LIST("rhs_group_dims", ragged, rhs_group_dimensions);
    }
    if (dot) {
        ADD_LIST("lhs_batch_dims", dot, lhs_batch_dimensions);
        ADD_LIST("rhs_batch_dims", dot, rhs_batch_dimensions);
        ADD_LIST("lhs_contracting_dims", dot, lhs_contracting_dimensions);
        ADD_LIST("rhs_contracting_dims", dot, rhs_contracting_dimensions);
    }
    const Hlopb__Convolution *c = from->convolution_dimension_numbers;
    if (c) {
        ADD("input_dims", c->input_batch_dimension);
        ADD("input_dims", c->input_feature_dimension);
        ADD_LIST("input_dims", c, input_spatial_dimensions);
        ADD("kernel_dims", c->kernel_input_feature_dimension);
        ADD("kernel_dims", c->kernel_output_feature_dimension);
        ADD_LIST("kernel_dims", c, kernel_spatial_dimensions);
        ADD("output_dims", c->output_batch_dimension);
        ADD("output_dims", c->output_feature_dimension);
        ADD_LIST("output_dims", c, output_spatial_dimensions);
        ADD_IF_SET("feature_group_count", from->feature_group_count);
        ADD_IF_SET("batch_group_count", from->batch_group_count);
    }
}

static void read_indexing(graph_context *context, const Hlopb__Instruction *from,
                          hlo_instruction *to) {
    const Hlopb__Gather *gather = from->gather_dimension_numbers;
    if (gather) {
        ADD_LIST("offset_dims", gather, offset_dims);
        ADD_LIST("collapsed_slice_dims", gather, collapsed_slice_dims);
        ADD_LIST("start_index_map", gather, start_index_map);
        ADD_LIST("operand_batching_dims", gather, operand_batching_dims);
        ADD_LIST("start_indices_batching_dims", gather, start_indices_batching_dims);
        ADD_LIST("slice_sizes", from, gather_slice_sizes);
        ADD("index_vector_dim", gather->index_vector_dim);
    }
    const Hlopb__Scatter *scatter = from->scatter_dimension_numbers;
    if (scatter) {
        ADD_LIST("update_window_dims", scatter, update_window_dims);
        ADD_LIST("inserted_window_dims", scatter, inserted_window_dims);
        ADD_LIST("scatter_dims_to_operand_dims", scatter, scatter_dims_to_operand_dims);
        ADD_LIST("input_batching_dims", scatter, input_batching_dims);
        ADD_LIST("scatter_indices_batching_dims", scatter, scatter_indices_batching_dims);
        ADD("index_vector_dim", scatter->index_vector_dim);
    }
}

static void mesh_groups(graph_context *context, const Hlopb__MeshGroups *from,
                        hlo_instruction *to) {
    hlo_mesh mesh = {.devices = {from->mesh->device_ids, from->mesh->n_device_ids}};
    for (size_t i = 0; i < from->mesh->n_axes; i++)
        hlo_numbers_add(context, &mesh.sizes, from->mesh->axes[i]->size);
    for (size_t i = 0; i < from->n_axes; i++) {
        const Hlopb__MeshGroups__Part *part = from->axes[i]->sub_axis_info;
        hlo_numbers_add(context, &mesh.used, from->axes[i]->mesh_axis_index);
        hlo_numbers_add(context, &mesh.used, part ? part->pre_size : 1);
        hlo_numbers_add(context, &mesh.used, part ? part->size : 0);
    }
    hlo_add_mesh_groups(context, to, &mesh);
}

static void iota_groups(graph_context *context, const Hlopb__IotaGroups *from,
                        hlo_instruction *to) {
    hlo_numbers sizes = {from->iota_reshape_dims, from->n_iota_reshape_dims};
    hlo_numbers order = {from->iota_transpose_perm, from->n_iota_transpose_perm};
    hlo_add_groups(context, to, hlo_transposed_iota(context, sizes, order),
                   from->num_devices_per_group);
}

static void listed_groups(graph_context *context, Hlopb__Group *const *from, size_t count,
                          hlo_instruction *to) {
    for (size_t i = 0; i < count; i++)
        hlo_add_groups(context, to, (hlo_numbers){from[i]->replica_ids, from[i]->n_replica_ids},
                       (int64_t)from[i]->n_replica_ids);
}

/* XLA has had five ways to give replica groups. */
static void groups_of_ranks(graph_context *context, const Hlopb__Instruction *from,
                            hlo_instruction *to) {
    const Hlopb__GroupList *list = from->collective_device_list;
    if (from->n_replica_groups)
        listed_groups(context, from->replica_groups, from->n_replica_groups, to);
    else if (list && list->n_replica_groups)
        listed_groups(context, list->replica_groups, list->n_replica_groups, to);
    else if (list && list->iota_replica_group_list)
        iota_groups(context, list->iota_replica_group_list, to);
    else if (from->iota_collective_device_list)
        iota_groups(context, from->iota_collective_device_list, to);
    else if (from->mesh_axes_replica_group_list && from->mesh_axes_replica_group_list->mesh)
        mesh_groups(context, from->mesh_axes_replica_group_list, to);
    for (size_t i = 0; i < from->n_source_target_pairs; i++) {
        int64_t pair[] = {from->source_target_pairs[i]->source,
                          from->source_target_pairs[i]->target};
        hlo_add_groups(context, to, (hlo_numbers){pair, 2}, 2);
    }
}

void proto_read_attributes(graph_context *context, const Hlopb__Instruction *from,
                           hlo_instruction *to) {
    ADD_LIST(strcmp(to->opcode, "iota") == 0 ? "iota_dimension" : "dimensions", from, dimensions);
    ADD_LIST("dynamic_slice_sizes", from, dynamic_slice_sizes);
    ADD_IF_SET("parameter", from->parameter_number);
    ADD_IF_SET("index", from->tuple_index);
    ADD_IF_SET("exponent_bits", from->exponent_bits);
    ADD_IF_SET("mantissa_bits", from->mantissa_bits);
    ADD_IF_SET("feature_index", from->feature_index);
    groups_of_ranks(context, from, to);
    if (from->k) {
        ADD("k", from->k);
        hlo_set_text(context, to, "largest", from->largest ? "true" : "false");
    }
    if (from->rng_algorithm)
        hlo_set_text(context, to, "algorithm",
                     from->rng_algorithm == HLOPB__RANDOM_ALGORITHM__RNG_PHILOX ? "rng_philox"
                                                                                : "rng_three_fry");
    if (from->distribution == HLOPB__RANDOM_DISTRIBUTION__RNG_NORMAL)
        hlo_set_text(context, to, "distribution", "rng_normal");
    if (from->epsilon != 0)
        hlo_set_text(context, to, "epsilon", GRAPH_FORMAT(context, "%.9g", from->epsilon));
    if (*from->comparison_type)
        hlo_set_text(context, to, "type", from->comparison_type);
    if (*from->comparison_direction)
        hlo_set_text(context, to, "direction", from->comparison_direction);
    if (*from->custom_call_target) {
        hlo_set_text(context, to, "custom_call_target", from->custom_call_target);
        hlo_set_text(context, to, "backend_config", from->backend_config);
    }
    read_ranges(context, from, to);
    read_contraction(context, from, to);
    read_indexing(context, from, to);
}

/* The elements as they are in memory here, which for the fields of bytes is little-endian. */
static ProtobufCBinaryData stored_elements(const Hlopb__Literal *literal, graph_type type) {
#define ARRAY(field) \
    { literal->n_##field * sizeof *literal->field, (uint8_t *)literal->field }
    const ProtobufCBinaryData fields[GRAPH_TYPE_COUNT] = {
        [GRAPH_PRED] = ARRAY(preds),
        [GRAPH_S8] = literal->s8s,
        [GRAPH_S16] = literal->s16s,
        [GRAPH_S32] = ARRAY(s32s),
        [GRAPH_S64] = ARRAY(s64s),
        [GRAPH_U8] = literal->u8s,
        [GRAPH_U16] = literal->u16s,
        [GRAPH_U32] = ARRAY(u32s),
        [GRAPH_U64] = ARRAY(u64s),
        [GRAPH_F8E4M3] = literal->f8e4m3s,
        [GRAPH_F8E4M3FN] = literal->f8e4m3fns,
        [GRAPH_F8E5M2] = literal->f8e5m2s,
        [GRAPH_BF16] = literal->bf16s,
        [GRAPH_F16] = literal->f16s,
        [GRAPH_F32] = ARRAY(f32s),
        [GRAPH_F64] = ARRAY(f64s),
        [GRAPH_S4] = literal->s4s,
        [GRAPH_U4] = literal->u4s,
    };
#undef ARRAY
    return fields[type];
}

/* How far apart neighbours along each dimension are stored. False if the layout is not valid. */
static bool storage_strides(const Hlopb__Literal *literal, const graph_shape *shape,
                            size_t *strides) {
    const Hlopb__Shape__Layout *layout = literal->shape ? literal->shape->layout : NULL;
    bool is_given = layout && layout->n_minor_to_major == (size_t)shape->rank;
    size_t stride = 1;
    for (int i = 0; i < shape->rank; i++) {
        int64_t dimension = is_given ? layout->minor_to_major[i] : shape->rank - 1 - i;
        if (dimension < 0 || dimension >= shape->rank || strides[dimension])
            return false;
        strides[dimension] = stride;
        stride *= (size_t)shape->dims[dimension];
    }
    return true;
}

void proto_read_literal(graph_context *context, const Hlopb__Literal *from, hlo_instruction *to) {
    const graph_shape *shape = &to->shape.array;
    double wanted = 1;
    for (int i = 0; i < shape->rank; i++)
        wanted *= (double)shape->dims[i];
    ProtobufCBinaryData stored = stored_elements(from, shape->type);
    size_t width =
        shape->type == GRAPH_PRED ? sizeof *from->preds : (size_t)graph_type_bytes(shape->type);
    size_t count = stored.len / width, strides[GRAPH_MAX_RANK] = {0};
    if ((double)count != wanted || (count && !storage_strides(from, shape, strides)))
        graph_fail(context, "the literal's %zu elements or their layout do not fit %s", count,
                   graph_describe_shape(context, shape));
    for (size_t i = 0; i < count; i++) {
        size_t place = 0, rest = i;
        for (int d = shape->rank; d-- > 0; rest /= (size_t)shape->dims[d])
            place += rest % (size_t)shape->dims[d] * strides[d];
        uint64_t bits = 0;
        memcpy(&bits, stored.data + place * width, width);
        hlo_add_element(context, to, bits);
    }
}

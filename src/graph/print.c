/* Writes a graph as HLO text that XLA reads, and that our reader turns into the same graph.
 * Node 7, a dot, is called dot.7. Only `recurrence` is an opcode of our own. */
#include "graph/print.h"

#include "base/numeric.h"
#include "graph/opcodes.h"

#include <inttypes.h>
#include <math.h>
#include <stddef.h>

static void print_list(buffer *out, const int64_t *values, int count) {
    for (int i = 0; i < count; i++)
        buffer_format(out, "%s%" PRId64, i ? "," : "", values[i]);
}

void graph_print_shape(buffer *out, const graph_shape *shape) {
    buffer_format(out, "%s[", graph_type_name(shape->type));
    print_list(out, shape->dims, shape->rank);
    buffer_add(out, "]");
}

void graph_print_dims(buffer *out, const graph_dims *dims) {
    buffer_add(out, "{");
    print_list(out, dims->at, dims->count);
    buffer_add(out, "}");
}

void graph_print_string(buffer *out, const char *string) {
    buffer_add(out, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            buffer_format(out, "\\%03o", *c);
        else
            buffer_append(out, c, 1);
    }
    buffer_add(out, "\"");
}

static void print_named_dims(buffer *out, const char *name, const graph_dims *dims) {
    buffer_format(out, ", %s=", name);
    graph_print_dims(out, dims);
}

static void print_number(buffer *out, graph_type type, double value) {
    if (type == GRAPH_PRED)
        buffer_add(out, value != 0 ? "true" : "false");
    else if (type == GRAPH_S64 && value >= 0x1p63) /* the nearest double is just out of range */
        buffer_format(out, "%" PRId64, INT64_MAX);
    else if (type == GRAPH_U64 && value >= 0x1p64)
        buffer_format(out, "%" PRIu64, UINT64_MAX);
    else if (!graph_type_is_float(type))
        buffer_format(out, "%.0f", value);
    else if (isnan(value))
        buffer_add(out, signbit(value) ? "-nan" : "nan");
    else
        buffer_format(out, "%.*g", type == GRAPH_F64 ? 17 : 9, value);
}

/* Returns the first value that it has not printed. */
static const double *print_literal(buffer *out, const graph_shape *shape, int dimension,
                                   const double *values) {
    if (dimension == shape->rank) {
        print_number(out, shape->type, *values);
        return values + 1;
    }
    for (int64_t i = 0; i < shape->dims[dimension]; i++) {
        buffer_add(out, i ? ", " : "{");
        values = print_literal(out, shape, dimension + 1, values);
    }
    buffer_add(out, "}");
    return values;
}

static void print_window(buffer *out, const graph_window *window, int rank) {
    static const struct {
        const char *name;
        size_t offset;
    } fields[] = {{"size", offsetof(graph_window, size)},
                  {" stride", offsetof(graph_window, stride)},
                  {" pad", offsetof(graph_window, pad_low)},
                  {" lhs_dilate", offsetof(graph_window, base_dilation)},
                  {" rhs_dilate", offsetof(graph_window, window_dilation)}};
    buffer_add(out, ", window={");
    for (size_t f = 0; f < COUNT_OF(fields) && rank > 0; f++) {
        buffer_add(out, fields[f].name);
        for (int i = 0; i < rank; i++) {
            const int64_t *value = (const int64_t *)((const char *)&window[i] + fields[f].offset);
            buffer_format(out, "%c%" PRId64, i ? 'x' : '=', *value);
            if (value == &window[i].pad_low)
                buffer_format(out, "_%" PRId64, window[i].pad_high);
        }
    }
    buffer_add(out, "}");
}

static void print_labels(buffer *out, const char *before, const char *letters, int first,
                         int second, const int *spatial, int spatial_count) {
    char labels[GRAPH_MAX_RANK + 1] = {0};
    labels[first] = letters[0];
    labels[second] = letters[1];
    for (int i = 0; i < spatial_count; i++)
        labels[spatial[i]] = (char)('0' + i);
    buffer_format(out, "%s%s", before, labels);
}

static void print_convolution(buffer *out, const graph_convolution *c) {
    int count = c->spatial_count;
    print_window(out, c->window, count);
    print_labels(out, ", dim_labels=", "bf", c->input_batch, c->input_feature, c->input_spatial,
                 count);
    print_labels(out, "_", "io", c->kernel_input, c->kernel_output, c->kernel_spatial, count);
    print_labels(out, "->", "bf", c->output_batch, c->output_feature, c->output_spatial, count);
    buffer_format(out, ", feature_group_count=%" PRId64 ", batch_group_count=%" PRId64,
                  c->feature_groups, c->batch_groups);
}

static void print_indexing(buffer *out, const graph *g, const graph_node *node) {
    bool gather = node->opcode == GRAPH_GATHER;
    const graph_indexing *indexing = node->indexing;
    print_named_dims(out, gather ? "offset_dims" : "update_window_dims", &indexing->window_dims);
    print_named_dims(out, gather ? "collapsed_slice_dims" : "inserted_window_dims",
                     &indexing->collapsed_dims);
    print_named_dims(out, gather ? "start_index_map" : "scatter_dims_to_operand_dims",
                     &indexing->index_map);
    buffer_format(out, ", index_vector_dim=%d", graph_operand(g, node, 1)->shape.rank - 1);
    if (gather)
        print_named_dims(out, "slice_sizes", &indexing->slice_sizes);
}

static void print_collective(buffer *out, const graph_node *node) {
    const graph_collective *peers = &node->collective;
    buffer_add(out, node->opcode == GRAPH_COLLECTIVE_PERMUTE ? ", source_target_pairs="
                                                             : ", replica_groups=");
    if (peers->rank_count == 0 && peers->group_size > 0) {
        buffer_format(out, "[1,%" PRId64 "]<=[%" PRId64 "]", peers->group_size, peers->group_size);
    } else {
        buffer_add(out, "{");
        for (size_t i = 0; i < peers->rank_count; i++) {
            if (peers->ranks[i] < 0)
                buffer_add(out, "}");
            else
                buffer_format(out, "%s%" PRId64,
                              i == 0                    ? "{"
                              : peers->ranks[i - 1] < 0 ? ",{"
                                                        : ",",
                              peers->ranks[i]);
        }
        buffer_add(out, "}");
    }
    if (node->opcode != GRAPH_ALL_REDUCE && node->opcode != GRAPH_COLLECTIVE_PERMUTE)
        buffer_add(out, ", dimensions={0}");
}

static void print_attributes(buffer *out, const graph *g, const graph_node *node) {
    switch (node->opcode) {
    case GRAPH_IOTA:
        buffer_add(out, ", iota_dimension=0");
        break;
    case GRAPH_COMPARE:
        buffer_format(out, ", direction=%s", graph_direction_name(node->direction));
        break;
    case GRAPH_RECURRENCE:
        buffer_format(out, ", reversed=%d", node->is_reversed);
        break;
    case GRAPH_BROADCAST:
    case GRAPH_TRANSPOSE:
    case GRAPH_REVERSE:
    case GRAPH_CONCATENATE:
    case GRAPH_REDUCE:
        print_named_dims(out, "dimensions", &node->dimensions);
        break;
    case GRAPH_SLICE:
        for (int i = 0; i < node->shape.rank; i++)
            buffer_format(out, "%s[%" PRId64 ":%" PRId64 ":%" PRId64 "]", i ? ", " : ", slice={",
                          node->slice->start.at[i], node->slice->limit.at[i],
                          node->slice->stride.at[i]);
        buffer_add(out, "}");
        break;
    case GRAPH_PAD:
        for (int i = 0; i < node->shape.rank; i++)
            buffer_format(out, "%s%" PRId64 "_%" PRId64 "_%" PRId64,
                          i ? "x" : ", padding=", node->pad->low.at[i], node->pad->high.at[i],
                          node->pad->interior.at[i]);
        break;
    case GRAPH_DYNAMIC_SLICE:
        buffer_add(out, ", dynamic_slice_sizes={");
        print_list(out, node->shape.dims, node->shape.rank);
        buffer_add(out, "}");
        break;
    case GRAPH_GATHER:
    case GRAPH_SCATTER:
        print_indexing(out, g, node);
        break;
    case GRAPH_KERNEL_CALL:
        buffer_add(out, ", kernel=");
        graph_print_string(out, node->kernel);
        break;
    case GRAPH_KERNEL_RESULT:
        buffer_format(out, ", index=%" PRId64, node->result);
        break;
    case GRAPH_DOT:
        print_named_dims(out, "lhs_batch_dims", &node->dot->lhs_batch);
        print_named_dims(out, "lhs_contracting_dims", &node->dot->lhs_contracting);
        print_named_dims(out, "rhs_batch_dims", &node->dot->rhs_batch);
        print_named_dims(out, "rhs_contracting_dims", &node->dot->rhs_contracting);
        break;
    case GRAPH_CONVOLUTION:
        print_convolution(out, node->convolution);
        break;
    case GRAPH_REDUCE_WINDOW:
        print_window(out, node->window, node->shape.rank);
        break;
    default:
        if (graph_opcode_class(node->opcode) == GRAPH_CLASS_COLLECTIVE)
            print_collective(out, node);
    }
}

static void print_metadata(buffer *out, const graph_origin *origin) {
    buffer_add(out, ", metadata={op_name=");
    graph_print_string(out, origin->op_name);
    if (*origin->source_file) {
        buffer_add(out, " source_file=");
        graph_print_string(out, origin->source_file);
        buffer_format(out, " source_line=%d", origin->source_line);
    }
    buffer_add(out, "}\n");
}

static void print_name(buffer *out, const char *before, const graph *g, graph_id id) {
    buffer_format(out, "%s%s.%u", before, graph_opcode_name(g->nodes[id].opcode), id);
}

static bool has_combiner(const graph_node *node) {
    return node->combiner != GRAPH_PARAMETER || node->opcode == GRAPH_SCATTER;
}

static void print_combiner(buffer *out, const graph_node *node, graph_id id) {
    const char *type = graph_type_name(node->shape.type);
    buffer_format(out, "combiner.%u {\n  x.%u = %s[] parameter(0)\n", id, id, type);
    if (node->combiner == GRAPH_PARAMETER)
        buffer_format(out, "  ROOT y.%u = %s[] parameter(1)\n}\n\n", id, type);
    else
        buffer_format(out, "  y.%u = %s[] parameter(1)\n  ROOT z.%u = %s[] %s(x.%u, y.%u)\n}\n\n",
                      id, type, id, type, graph_opcode_name(node->combiner), id, id);
}

/* HLO has one instruction for both results. */
static void print_top_k(buffer *out, const graph *g, graph_id id) {
    const graph_node *node = &g->nodes[id];
    graph_shape shape = node->shape;
    buffer_format(out, "  pair.%u = (", id);
    shape.type = graph_operand(g, node, 0)->shape.type;
    graph_print_shape(out, &shape);
    buffer_add(out, ", ");
    shape.type = GRAPH_S32;
    graph_print_shape(out, &shape);
    print_name(out, ") topk(", g, node->operands[0]);
    buffer_format(out, "), k=%" PRId64 ", largest=true\n", shape.dims[shape.rank - 1]);
    print_name(out, "  ", g, id);
    buffer_add(out, " = ");
    graph_print_shape(out, &node->shape);
    buffer_format(out, " get-tuple-element(pair.%u), index=%d", id,
                  node->opcode == GRAPH_TOP_K_INDICES);
}

static void print_instruction(buffer *out, const graph *g, graph_id id) {
    const graph_node *node = &g->nodes[id];
    bool has_initial = node->opcode == GRAPH_REDUCE || node->opcode == GRAPH_REDUCE_WINDOW;
    if (has_initial) {
        buffer_format(out, "  initial.%u = %s[] constant(", id, graph_type_name(node->shape.type));
        print_number(out, node->shape.type, graph_identity(node->combiner, node->shape.type));
        buffer_add(out, ")\n");
    }
    print_name(out, "  ", g, id);
    buffer_add(out, " = ");
    graph_print_shape(out, &node->shape);
    buffer_format(out, " %s(", graph_opcode_name(node->opcode));
    if (node->opcode == GRAPH_PARAMETER)
        buffer_format(out, "%u", id);
    if (node->opcode == GRAPH_CONSTANT)
        print_literal(out, &node->shape, 0, node->values);
    for (uint32_t i = 0; i < node->operand_count; i++)
        print_name(out, i ? ", " : "", g, node->operands[i]);
    if (has_initial)
        buffer_format(out, ", initial.%u", id);
    buffer_add(out, ")");
    print_attributes(out, g, node);
    if (has_combiner(node))
        buffer_format(out, ", to_apply=combiner.%u", id);
}

/* HLO passes a tuple through. */
static void print_barrier(buffer *out, const graph *g, graph_id id) {
    const graph_node *node = &g->nodes[id];
    for (int is_barrier = 0; is_barrier < 2; is_barrier++) {
        buffer_format(out, "  %s.%u = (", is_barrier ? "held" : "pair", id);
        graph_print_shape(out, &node->shape);
        buffer_add(out, ", ");
        graph_print_shape(out, &graph_operand(g, node, 1)->shape);
        if (is_barrier) {
            buffer_format(out, ") opt-barrier(pair.%u", id);
        } else {
            print_name(out, ") tuple(", g, node->operands[0]);
            print_name(out, ", ", g, node->operands[1]);
        }
        buffer_add(out, ")\n");
    }
    print_name(out, "  ", g, id);
    buffer_add(out, " = ");
    graph_print_shape(out, &node->shape);
    buffer_format(out, " get-tuple-element(held.%u), index=0", id);
}

static void print_header(buffer *out, const graph *g) {
    buffer_add(out, "HloModule graph");
    bool has_donor = false;
    for (uint32_t output = 0; output < g->output_count; output++) {
        if (g->donors[output] == GRAPH_NONE)
            continue;
        buffer_format(out, "%s{%u}: (%u, {}, may-alias)",
                      has_donor ? ", " : ", input_output_alias={ ", output, g->donors[output]);
        has_donor = true;
    }
    buffer_add(out, has_donor ? " }\n\n" : "\n\n");
}

void graph_print(buffer *out, const graph *g) {
    print_header(out, g);
    for (graph_id id = 0; id < g->node_count; id++)
        if (has_combiner(&g->nodes[id]))
            print_combiner(out, &g->nodes[id], id);
    buffer_add(out, "ENTRY main {\n");
    for (graph_id id = 0; id < g->node_count; id++) {
        graph_opcode opcode = g->nodes[id].opcode;
        if (opcode == GRAPH_TOP_K_VALUES || opcode == GRAPH_TOP_K_INDICES)
            print_top_k(out, g, id);
        else if (opcode == GRAPH_BARRIER)
            print_barrier(out, g, id);
        else
            print_instruction(out, g, id);
        print_metadata(out, &g->nodes[id].origin);
    }
    for (uint32_t i = 0; i < g->output_count; i++) {
        buffer_add(out, i ? ", " : "  ROOT results = (");
        graph_print_shape(out, &g->nodes[g->outputs[i]].shape);
    }
    for (uint32_t i = 0; i < g->output_count; i++)
        print_name(out, i ? ", " : ") tuple(", g, g->outputs[i]);
    buffer_add(out, ")\n}\n");
}

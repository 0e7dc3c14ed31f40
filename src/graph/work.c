#include "graph/work.h"

#include "graph/range.h"

#include <stdlib.h>

/* By node, in elements. */
typedef struct amounts {
    double changed; /* that differ from a donated parameter's; at most */
    double needed;
    bool is_donated;
} amounts;

static double size_of(const graph_node *node) {
    return (double)graph_shape_elements(&node->shape);
}

static double changed_in(const graph *g, const amounts *of, graph_id id) {
    const graph_node *node = &g->nodes[id];
    const graph_id *operands = node->operands;
    double number, sum = 0;
    switch (node->opcode) {
    case GRAPH_RESHAPE:
    case GRAPH_SLICE:
    case GRAPH_BARRIER:
        /* A layer's slice of a stacked cache has none of the other layers' changes. */
        if (node->opcode == GRAPH_SLICE &&
            of[operands[0]].changed < size_of(&g->nodes[operands[0]]))
            return 0;
        return of[operands[0]].changed;
    case GRAPH_DYNAMIC_UPDATE_SLICE: /* a scan fills a blank array */
        return (graph_splat(g, operands[0], &number) ? 0 : of[operands[0]].changed) +
               of[operands[1]].changed;
    case GRAPH_SCATTER:
        return of[operands[0]].changed + size_of(&g->nodes[operands[2]]);
    case GRAPH_CONCATENATE:
        for (uint32_t i = 0; i < node->operand_count; i++)
            sum += of[operands[i]].changed;
        return sum;
    default:
        return of[id].is_donated ? 0 : size_of(node);
    }
}

/* Whether each element that is needed of the node needs at most one of that operand. */
static bool passes_need_on(const graph_node *node, uint32_t operand) {
    graph_class class = graph_opcode_class(node->opcode);
    return class == GRAPH_CLASS_ELEMENTWISE || class == GRAPH_CLASS_MOVEMENT ||
           (class == GRAPH_CLASS_INDEXED && operand == 0) ||
           (node->opcode == GRAPH_DYNAMIC_UPDATE_SLICE && operand == 1);
}

static void find_needs(const graph *g, amounts *of) {
    for (graph_id id = g->node_count; id-- > 0;) {
        const graph_node *node = &g->nodes[id];
        of[id].needed = fmin(of[id].needed, size_of(node));
        for (uint32_t i = 0; i < graph_inputs_of(node); i++)
            of[node->operands[i]].needed += passes_need_on(node, i) ? of[id].needed : INFINITY;
        if (node->opcode == GRAPH_DYNAMIC_UPDATE_SLICE)
            of[node->operands[1]].needed += of[node->operands[1]].changed;
    }
}

static void count_flops(const graph *g, const graph_node *node, graph_work *work) {
    if (graph_opcode_class(node->opcode) != GRAPH_CLASS_CONTRACTION)
        return;
    double flops = 2 * size_of(node) * graph_combined_count(g, node);
    /* The zeros between the elements of a dilated input take no work. */
    for (int d = 0; node->opcode == GRAPH_CONVOLUTION && d < node->convolution->spatial_count; d++)
        flops /= (double)node->convolution->window[d].base_dilation;
    graph_type type = graph_operand(g, node, 0)->shape.type;
    work->flops += flops;
    work->fp8_flops += graph_type_is_float(type) && graph_type_bits(type) <= 8 ? flops : 0;
}

bool graph_count_work(const graph *g, graph_work *work) {
    *work = (graph_work){0};
    amounts *of = calloc(g->node_count, sizeof *of);
    if (!of)
        return false;
    for (uint32_t output = 0; output < g->output_count; output++)
        if (g->donors[output] != GRAPH_NONE)
            of[g->donors[output]].is_donated = true;
    for (graph_id id = 0; id < g->node_count; id++) {
        of[id].changed = fmin(changed_in(g, of, id), size_of(&g->nodes[id]));
        count_flops(g, &g->nodes[id], work);
    }
    for (uint32_t output = 0; output < g->output_count; output++) {
        graph_id id = g->outputs[output];
        bool is_in_place =
            g->donors[output] != GRAPH_NONE && of[id].changed < size_of(&g->nodes[id]);
        of[id].needed += is_in_place ? 0 : INFINITY;
        work->bytes += (is_in_place ? of[id].changed : size_of(&g->nodes[id])) *
                       graph_type_bits(g->nodes[id].shape.type) / 8;
    }
    find_needs(g, of);
    for (graph_id id = 0; id < g->parameter_count; id++)
        work->bytes += of[id].needed * graph_type_bits(g->nodes[id].shape.type) / 8;
    free(of);
    return true;
}

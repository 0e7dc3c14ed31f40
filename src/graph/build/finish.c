/* Turns the nodes built into a graph: only the live ones, in an order that depends on nothing
 * but what is computed, with their users and the fingerprint. */
#include "base/hash.h"
#include "base/limits.h"
#include "base/numeric.h"
#include "graph/build/build.h"

#include <string.h>

#define KEEP(context, type, count) \
    ((type *)graph_checked(context, ARENA_NEW(&(context)->kept, type, count)))

typedef struct {
    graph_id *old_ids; /* by new id */
    graph_id *new_ids; /* by old id; GRAPH_NONE if dead */
    uint32_t count;
} ordering;

static void place(ordering *order, graph_id old_id) {
    order->new_ids[old_id] = order->count;
    order->old_ids[order->count++] = old_id;
}

/* Parameters, then depth first from each output. The stack is explicit since chains can be long. */
static ordering order_nodes(graph_build *b, const graph_id *outputs, size_t output_count) {
    uint32_t total = b->graph.node_count;
    ordering order = {GRAPH_NEW(b->context, graph_id, total),
                      GRAPH_NEW(b->context, graph_id, total), 0};
    graph_id *stack = GRAPH_NEW(b->context, graph_id, total);
    uint32_t *next_operand = GRAPH_NEW(b->context, uint32_t, total);
    for (uint32_t i = 0; i < total; i++)
        order.new_ids[i] = GRAPH_NONE;
    for (uint32_t i = 0; i < b->graph.parameter_count; i++)
        place(&order, b->parameters[i]);

    for (size_t i = 0; i < output_count; i++) {
        stack[0] = outputs[i];
        for (uint32_t depth = 1; depth > 0;) {
            graph_id id = stack[depth - 1];
            const graph_node *node = graph_node_of(b, id);
            if (order.new_ids[id] != GRAPH_NONE)
                depth--;
            else if (next_operand[id] < node->operand_count)
                stack[depth++] = node->operands[next_operand[id]++];
            else
                place(&order, id);
        }
    }
    return order;
}

static const char *keep_string(graph_context *context, const char *string) {
    return string && *string ? graph_checked(context, arena_string(&context->kept, string)) : "";
}

static graph_node keep_node(graph_context *context, graph_node node, const ordering *order) {
    graph_node_copy_parts(context, &node, &context->kept);
    graph_id *operands = (graph_id *)node.operands;
    for (uint32_t i = 0; i < node.operand_count; i++)
        operands[i] = order->new_ids[operands[i]];
    node.origin.name = keep_string(context, node.origin.name);
    node.origin.op_name = keep_string(context, node.origin.op_name);
    node.origin.source_file = keep_string(context, node.origin.source_file);
    return node;
}

static void find_users(graph_context *context, graph *g) {
    uint32_t *uses = GRAPH_NEW(context, uint32_t, g->node_count);
    for (graph_id id = 0; id < g->node_count; id++)
        for (uint32_t i = 0; i < g->nodes[id].operand_count; i++)
            uses[g->nodes[id].operands[i]]++;
    for (graph_id id = 0; id < g->node_count; id++) {
        g->nodes[id].users = KEEP(context, graph_id, uses[id]);
        for (uint32_t i = 0; i < g->nodes[id].operand_count; i++) {
            graph_node *operand = &g->nodes[g->nodes[id].operands[i]];
            if (!operand->user_count || operand->users[operand->user_count - 1] != id)
                ((graph_id *)operand->users)[operand->user_count++] = id;
        }
    }
}

static bool is_costly(const graph_node *node) {
    graph_class class = graph_opcode_class(node->opcode);
    return class == GRAPH_CLASS_CONTRACTION || class == GRAPH_CLASS_COLLECTIVE ||
           node->opcode == GRAPH_KERNEL_CALL;
}

/* Frameworks give every matmul of a function one name, and reports add up time by name. */
static void tell_namesakes_apart(graph_context *context, graph *g) {
    graph_map *first_named = graph_map_new(context);
    graph_id *firsts = GRAPH_NEW(context, graph_id, g->node_count);
    bool *is_shared = GRAPH_NEW(context, bool, g->node_count);
    for (graph_id id = 0; id < g->node_count; id++) {
        const graph_origin *origin = &g->nodes[id].origin;
        if (!is_costly(&g->nodes[id]))
            continue;
        uint32_t *first = graph_map_slot(first_named, 0, origin->op_name, strlen(origin->op_name));
        firsts[id] = *first = MIN(*first, id);
        is_shared[*first] |= strcmp(g->nodes[*first].origin.name, origin->name) != 0;
    }
    for (graph_id id = 0; id < g->node_count; id++) {
        graph_origin *origin = &g->nodes[id].origin;
        if (is_costly(&g->nodes[id]) && is_shared[firsts[id]])
            origin->op_name = keep_string(
                context, GRAPH_FORMAT(context, "%s [%s]", origin->op_name, origin->name));
    }
}

static uint64_t fingerprint(graph_context *context, const graph *g) {
    uint64_t hash = hash_bytes(0, g->outputs, g->output_count * sizeof(graph_id));
    for (graph_id id = 0; id < g->node_count; id++) {
        buffer_clear(&context->work);
        graph_node_key(&g->nodes[id], &context->work);
        graph_checked(context, context->work.failed ? NULL : context->work.data);
        hash = hash_bytes(hash, context->work.data, context->work.size);
    }
    return hash;
}

graph *graph_build_finish(graph_build *b, const graph_id *outputs, size_t count) {
    graph_context *context = b->context;
    ordering order = order_nodes(b, outputs, count);
    GRAPH_REQUIRE(b, order.count <= LIMIT_GRAPH_NODES, "the graph has more than %d nodes",
                  LIMIT_GRAPH_NODES);
    graph *g = KEEP(context, graph, 1);
    *g = b->graph;
    g->name = keep_string(context, g->name);
    g->file = keep_string(context, context->file);
    g->nodes = KEEP(context, graph_node, order.count);
    g->node_count = order.count;
    for (graph_id id = 0; id < order.count; id++) {
        graph_node *node = &g->nodes[id];
        *node = keep_node(context, *graph_node_of(b, order.old_ids[id]), &order);
        if (!g->source || node->origin.number == GRAPH_NONE) {
            node->origin.opcode = node->opcode;
            node->origin.number = (g->source ? b->numbers_taken : 0) + id;
        }
    }

    graph_id *new_outputs = KEEP(context, graph_id, count);
    graph_id *donors = KEEP(context, graph_id, count);
    for (size_t i = 0; i < count; i++) {
        donors[i] = g->donors ? g->donors[i] : GRAPH_NONE;
        new_outputs[i] = order.new_ids[outputs[i]];
        g->nodes[new_outputs[i]].is_output = true;
    }
    g->outputs = new_outputs;
    g->donors = donors;
    g->output_count = (uint32_t)count;
    find_users(context, g);
    graph_name_variables(context, g, &context->kept);
    tell_namesakes_apart(context, g);
    g->fingerprint = fingerprint(context, g);

    g->memory = KEEP(context, arena, 1);
    *g->memory = context->kept;
    context->kept = (arena){0};
    return g;
}

/* Runs a pass over a graph. */
#include "lower/legalize/rewrite.h"

#include "base/numeric.h"

#include <stdio.h>

bool rewrite_report(const graph *g, graph_id id, const char *cause, trn_error *error) {
    const graph_origin *origin = &g->nodes[id].origin;
    char line[16] = "";
    if (origin->line)
        snprintf(line, sizeof line, ":%d", origin->line);
    return error_set(error, "%s%s: cannot lower %s '%s': %s", g->file, line,
                     graph_opcode_name(origin->opcode), origin->name, cause);
}

_Noreturn void rewrite_refuse(rewrite *r, const char *cause) {
    rewrite_report(r->from, r->at, cause, r->b->context->guard.error);
    guard_trip(&r->b->context->guard);
}

graph_id rewrite_keep(rewrite *r, graph_node node) {
    if (node.opcode == GRAPH_PARAMETER)
        return graph_build_parameter(r->b, &node.shape);
    return graph_add(r->b, node);
}

graph_id rewrite_assume(rewrite *r, graph_id id, graph_range range) {
    graph_range *known = &r->b->graph.nodes[id].range;
    range = (graph_range){fmax(known->low, range.low), fmin(known->high, range.high)};
    if (range.low <= range.high)
        *known = range;
    return id;
}

/* What is made of a node takes its place in a design; the steps to it get new numbers. */
static graph_id rewrite_node(rewrite *r, const rewrite_pass *pass) {
    graph_build *b = r->b;
    const graph_node *old = &r->from->nodes[r->at];
    graph_id *operands = GRAPH_NEW(b->context, graph_id, old->operand_count);
    for (uint32_t i = 0; i < old->operand_count; i++)
        operands[i] = r->made[old->operands[i]];
    graph_node node = *old;
    node.operands = operands;
    node.user_count = 0;
    node.is_output = false;
    b->origin = old->origin;
    b->origin.number = GRAPH_NONE;
    b->context->subject = old->origin.name;

    graph_id made = pass->node(r, node);
    if (old->is_stored)
        graph_build_stored(b, made);
    graph_origin *origin = &b->graph.nodes[made].origin;
    if (origin->number == GRAPH_NONE) {
        origin->number = old->origin.number;
        origin->opcode = old->origin.opcode;
    }
    return type_of(b, made) == old->shape.type ? rewrite_assume(r, made, old->range) : made;
}

static graph *run(graph_context *context, const graph *from, const target *chip,
                  const rewrite_pass *pass) {
    graph_build b = {.context = context, .known = graph_map_new(context)};
    b.graph = (graph){.name = from->name,
                      .elided_constant_count = from->elided_constant_count,
                      .donors = from->donors,
                      .source = from->source ? from->source : from};
    rewrite r = {.b = &b,
                 .from = from,
                 .chip = chip,
                 .made = GRAPH_NEW(context, graph_id, from->node_count)};
    r.state = pass->start ? pass->start(&r) : NULL;
    for (r.at = 0; r.at < from->node_count; r.at++) {
        b.numbers_taken = MAX(b.numbers_taken, from->nodes[r.at].origin.number + 1);
        r.made[r.at] = rewrite_node(&r, pass);
    }
    graph_id *outputs = GRAPH_NEW(context, graph_id, from->output_count);
    for (uint32_t i = 0; i < from->output_count; i++) {
        r.at = from->outputs[i];
        b.origin = from->nodes[r.at].origin;
        b.origin.number = GRAPH_NONE;
        outputs[i] = pass->output ? pass->output(&r, r.at) : r.made[r.at];
    }
    return graph_build_finish(&b, outputs, from->output_count);
}

static graph *run_guarded(graph_context *context, const graph *from, const target *chip,
                          const rewrite_pass *pass) {
    if (GUARD_TRIPPED(&context->guard))
        return NULL;
    return run(context, from, chip, pass);
}

graph *rewrite_graph(const graph *from, const target *chip, const rewrite_pass *pass,
                     trn_error *error) {
    graph_context context = {.file = from->file, .guard.error = error};
    graph *made = run_guarded(&context, from, chip, pass);
    graph_context_free(&context);
    return made;
}

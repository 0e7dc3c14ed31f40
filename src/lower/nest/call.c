#include "lower/nest/call.h"

#include "bir/build.h"

#include <inttypes.h>

static bool is_written(const bir_program *kernel, uint32_t tensor) {
    VEC_FOREACH (instr, &kernel->instrs) {
        for (const bir_operand *out = bir_outs(kernel, instr); out < bir_ins(kernel, instr); out++)
            if (out->kind == BIR_ACCESS && out->tensor == tensor &&
                instr->opcode != BIR_OP_CORE_BARRIER)
                return true;
    }
    return false;
}

/* GRAPH_NONE if the graph does not use it. */
static graph_id result_of(const graph *g, graph_id call, int64_t index) {
    for (uint32_t i = 0; index > 0 && i < g->nodes[call].user_count; i++) {
        const graph_node *user = &g->nodes[g->nodes[call].users[i]];
        if (user->opcode == GRAPH_KERNEL_RESULT && user->result == index)
            return g->nodes[call].users[i];
    }
    return index == 0 ? call : GRAPH_NONE;
}

static bool check_result(const graph *g, graph_id id, const bir_tensor *made, trn_error *error) {
    const graph_shape *shape = &g->nodes[id].shape;
    uint64_t count = made->partition_bytes * made->partitions / bir_dtypes[made->dtype].bytes;
    return (made->dtype == term_dtype_for(shape->type) &&
            count == (uint64_t)graph_shape_elements(shape)) ||
           error_set(error,
                     "its result %u has %" PRIu64 " elements of %s, and the graph expects %" PRId64
                     " of %s",
                     made->output, count, bir_dtypes[made->dtype].short_name,
                     graph_shape_elements(shape), graph_type_name(shape->type));
}

static bool check_counts(const graph *g, graph_id id, const bir_program *kernel, trn_error *error) {
    uint32_t inputs = 0, outputs = 0;
    int64_t wanted = 1;
    VEC_FOREACH (tensor, &kernel->tensors) {
        inputs = MAX(inputs, tensor->input);
        outputs = MAX(outputs, tensor->output);
    }
    const graph_node *call = &g->nodes[id];
    for (uint32_t i = 0; i < call->user_count; i++)
        if (g->nodes[call->users[i]].opcode == GRAPH_KERNEL_RESULT)
            wanted = MAX(wanted, g->nodes[call->users[i]].result + 1);
    return (inputs == call->operand_count && outputs >= wanted) ||
           error_set(
               error,
               "it takes %u tensors and returns %u, but the graph gives it %u and uses %" PRId64,
               inputs, outputs, call->operand_count, wanted);
}

bool nest_bind_call(nest_exporter *to, graph_id id, const bir_program *kernel, loop_callee *bound,
                    trn_error *error) {
    const graph *g = to->kept->graph;
    *bound = (loop_callee){kernel, SCRATCH_NEW(to->memory, uint32_t, kernel->tensors.count + 1),
                           to->program->site_count, nest_export_source(to, id)};
    to->program->site_count += kernel->site_count;
    if (!check_counts(g, id, kernel, error))
        return false;
    for (uint32_t i = 0; i < kernel->tensors.count; i++) {
        const bir_tensor *tensor = &kernel->tensors.items[i];
        graph_id node = tensor->output ? result_of(g, id, tensor->output - 1) : GRAPH_NONE;
        if (node != GRAPH_NONE && !check_result(g, node, tensor, error))
            return false;
        if (node == GRAPH_NONE && tensor->input && !is_written(kernel, i))
            node = g->nodes[id].operands[tensor->input - 1];
        if (node != GRAPH_NONE)
            bound->tensors[i] = nest_export_buffer(to, node) + 1;
    }
    return true;
}

void nest_export_call_copies(nest_exporter *to, graph_id id, const loop_callee *bound) {
    bir_program *program = to->program;
    for (uint32_t i = 0; i < bound->program->tensors.count; i++) {
        uint32_t input = bound->program->tensors.items[i].input;
        if (!input)
            continue;
        uint32_t own = loop_inlined_tensor(program, bound, i);
        uint32_t given = nest_export_buffer(to, to->kept->graph->nodes[id].operands[input - 1]);
        if (own == given || program->failure)
            continue;
        bir_operand operands[] = {bir_whole(program, own), bir_whole(program, given)};
        bir_instr copy = {
            .opcode = BIR_OP_DMA_COPY, .out_count = 1, .in_count = 1, .source = bound->call};
        bir_add_instr(program, copy, operands);
    }
}

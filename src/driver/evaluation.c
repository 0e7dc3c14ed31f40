#include "driver/evaluation.h"

#include "backend/backend.h"
#include "bir/interpret.h"
#include "bir/ranks.h"
#include "loop/unroll.h"

#include <string.h>

typedef struct evaluator {
    const graph *g;
    const callees *kernels;
    graph_arrays known; /* what was given, and then the results of calls */
    VEC(bir_results) owned;
    trn_error *error;
} evaluator;

static bool compute_operand(const evaluator *e, graph_id id, npy_array form, npy_array *input) {
    graph_array wanted = graph_row_major(e->g, id);
    if (!npy_new(input, form.kind, form.item_size, form.shape, form.rank, e->error))
        return false;
    VEC_FOREACH (known, &e->known) {
        if (known->node != id)
            continue;
        memcpy(input->data, known->data, input->count * input->item_size);
        return true;
    }
    wanted.data = input->data;
    return graph_evaluate_arrays(e->g, e->known.items, e->known.count, &wanted, 1, e->error);
}

static bool interpret(const evaluator *e, const graph_node *call, const bir_program *flat,
                      bir_results *results) {
    npy_array *inputs = calloc(call->operand_count + 1, sizeof *inputs);
    bool ok = inputs || error_no_memory(e->error);
    VEC_FOREACH (tensor, &flat->tensors) {
        if (ok && tensor->input)
            ok = compute_operand(e, call->operands[tensor->input - 1], bir_array_form(flat, tensor),
                                 &inputs[tensor->input - 1]);
    }
    bir_run run = {.inputs = inputs, .input_count = call->operand_count, .in_order = true};
    ok = ok && bir_interpret(flat, &run, results, e->error);
    for (uint32_t i = 0; inputs && i < call->operand_count; i++)
        npy_free(&inputs[i]);
    free(inputs);
    return ok;
}

static bool learn(evaluator *e, graph_id id, const bir_result *result) {
    graph_array array = graph_row_major(e->g, id);
    array.data = result->array.data;
    return VEC_PUSH(&e->known, array) || error_no_memory(e->error);
}

static bool run_call(evaluator *e, graph_id id) {
    const graph_node *call = &e->g->nodes[id];
    const bir_program *loops = callees_find((void *)e->kernels, e->g, call, e->error);
    if (!loops)
        return false;
    if (bir_rank_count(loops) > 1)
        return error_set(e->error,
                         "the kernel '%s' has collectives, and cannot be run alone; check "
                         "the graph with --reference or --against",
                         call->kernel);
    bir_program *flat = bir_program_clone(loops);
    bool ok = ((flat && VEC_PUSH(&e->owned, (bir_results){0})) || error_no_memory(e->error)) &&
              loop_unroll(&flat, e->error) &&
              backend_accumulate(&flat, &(backend_context){0}, e->error) &&
              interpret(e, call, flat, &VEC_LAST(&e->owned)) &&
              learn(e, id, VEC_LAST(&e->owned).items);
    bir_program_free(flat);
    for (uint32_t i = 0; ok && i < call->user_count; i++) {
        const graph_node *user = &e->g->nodes[call->users[i]];
        if (user->opcode == GRAPH_KERNEL_RESULT)
            ok = learn(e, call->users[i], &VEC_LAST(&e->owned).items[user->result]);
    }
    return ok;
}

bool evaluation_run(const graph *g, const callees *kernels, const graph_arrays *given,
                    const graph_arrays *results, trn_error *error) {
    evaluator e = {.g = g, .kernels = kernels, .error = error};
    bool ok = true;
    VEC_FOREACH (array, given)
        ok = ok && (VEC_PUSH(&e.known, *array) || error_no_memory(error));
    for (graph_id id = 0; ok && kernels && id < g->node_count; id++)
        ok = g->nodes[id].opcode != GRAPH_KERNEL_CALL || run_call(&e, id);
    ok = ok && graph_evaluate_arrays(g, e.known.items, e.known.count, results->items,
                                     results->count, error);
    VEC_FOREACH (each, &e.owned)
        bir_results_free(each);
    VEC_FREE(&e.owned);
    VEC_FREE(&e.known);
    return ok;
}

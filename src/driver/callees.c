#include "driver/callees.h"

#include "base/hash.h"
#include "graph/print.h"
#include "kernel/trace.h"
#include "loop/rewrites.h"

#include <string.h>

static uint64_t key_of(const graph *g, const graph_node *call) {
    uint64_t key = hash_bytes(0, call->kernel, strlen(call->kernel));
    for (uint32_t i = 0; i < call->operand_count; i++)
        key = hash_bytes(key, &graph_operand(g, call, i)->shape, sizeof(graph_shape));
    return key;
}

const bir_program *callees_find(void *traced, const graph *g, const graph_node *call,
                                trn_error *error) {
    uint64_t key = key_of(g, call);
    VEC_FOREACH (each, (callees *)traced) {
        if (each->key == key)
            return each->loops;
    }
    error_format(error, TRN_FAILED, "the kernel '%s' has not been traced", call->kernel);
    return NULL;
}

/* A graph may give the name with its module's. */
static bool is_for(const char *flag, const char *kernel) {
    size_t length = kernel_name_length(flag), whole = strlen(kernel);
    return length > 0 && length <= whole && strncmp(kernel + whole - length, flag, length) == 0 &&
           (length == whole || kernel[whole - length - 1] == '.');
}

/* The flag's FILE.py::FUNCTION, or NULL. */
static const char *body_of(const words *flags, const char *kernel, bool is_only_kernel) {
    for (size_t i = flags->count; i-- > 0;) {
        size_t length = kernel_name_length(flags->items[i]);
        if (length ? is_for(flags->items[i], kernel) : is_only_kernel)
            return flags->items[i] + (length ? length + 1 : 0);
    }
    return NULL;
}

static bool trace(const graph *g, const graph_node *call, const char *body,
                  const compile_settings *settings, const target *chip, callees *traced,
                  trn_error *error) {
    kernel_settings how = settings->kernel;
    how.offered_parameters = how.parameters;
    how.parameters = how.arguments = (words){0};
    buffer shape = {0};
    for (uint32_t i = 0; i < call->operand_count; i++) {
        graph_shape operand = graph_operand(g, call, i)->shape;
        operand.type = operand.type == GRAPH_PRED ? GRAPH_U8 : operand.type;
        operand.dims[0] = operand.rank ? operand.dims[0] : 1;
        operand.rank += operand.rank == 0;
        buffer_clear(&shape);
        graph_print_shape(&shape, &operand);
        words_add(&how.arguments, buffer_text(&shape));
    }
    bool ok = (!shape.failed && !how.arguments.failed && VEC_RESERVE(traced, traced->count + 1)) ||
              error_no_memory(error);
    bir_program *loops = ok ? kernel_trace(body, &how, chip, error) : NULL;
    buffer_free(&shape);
    words_free(&how.arguments);
    if (!loops)
        return false;
    traced->items[traced->count++] = (callee){key_of(g, call), loops};
    return !loops->is_legacy_kernel || loops->skips_middle_end ||
           (loop_rewrite_everywhere(loops, &loop_hoist, error) &&
            loop_rewrite_everywhere(loops, &loop_coalesce, error) &&
            loop_rewrite_everywhere(loops, &loop_vectorize, error));
}

static bool is_call(const graph_node *node) {
    return node->opcode == GRAPH_KERNEL_CALL;
}

/* A flag that fits no call is a mistake, and would leave the user comparing a graph with itself. */
static bool check_flags(const graph *g, const words *flags, bool *has_one_kernel,
                        trn_error *error) {
    const char *first = NULL;
    *has_one_kernel = true;
    for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        first = !first && is_call(node) ? node->kernel : first;
        *has_one_kernel &= !is_call(node) || strcmp(node->kernel, first) == 0;
    }
    for (size_t i = 0; i < flags->count; i++) {
        bool fits = first && *has_one_kernel && kernel_name_length(flags->items[i]) == 0;
        for (const graph_node *node = g->nodes; node < g->nodes + g->node_count; node++)
            fits |= is_call(node) && is_for(flags->items[i], node->kernel);
        if (!fits && first)
            return error_usage(error,
                               "--kernel %s names none of the kernels that %s calls, such as '%s'",
                               flags->items[i], g->file, first);
        if (!fits)
            return error_usage(error, "--kernel is given, but %s calls no NKI kernel", g->file);
    }
    return true;
}

bool callees_trace(const graph *g, const compile_settings *settings, const target *chip,
                   callees *traced, trn_error *error) {
    bool has_one_kernel;
    if (!check_flags(g, &settings->kernel.bodies, &has_one_kernel, error))
        return false;
    for (const graph_node *call = g->nodes; call < g->nodes + g->node_count; call++) {
        if (!is_call(call) || callees_find(traced, g, call, NULL))
            continue;
        const char *body = body_of(&settings->kernel.bodies, call->kernel, has_one_kernel);
        if (!body)
            return error_set(error,
                             "%s: '%s' calls an NKI kernel (AwsNeuronCustomNativeKernel), whose "
                             "body is not in the file. Give it with --kernel %s=FILE.py::FUNCTION",
                             g->file, call->origin.name, call->kernel);
        if (!trace(g, call, body, settings, chip, traced, error))
            return false;
    }
    return true;
}

void callees_free(callees *traced) {
    VEC_FOREACH (each, traced)
        bir_program_free(each->loops);
    VEC_FREE(traced);
}

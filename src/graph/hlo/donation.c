#include "graph/hlo/donation.h"

#include <inttypes.h>

static size_t count_arrays(hlo_value value) {
    size_t count = value.kind == HLO_ARRAY_VALUE;
    for (uint32_t i = 0; i < value.count; i++)
        count += count_arrays(value.elements[i]);
    return count;
}

/* How many arrays of `value` come before the one at `path`; SIZE_MAX if none is there. StableHLO
 * numbers a function's only result 0, though it is no tuple. */
static size_t array_at(hlo_value value, const graph_dims *path) {
    size_t before = 0;
    for (int level = 0; level < path->count; level++) {
        int64_t index = path->at[level];
        if (value.kind != HLO_TUPLE_VALUE && index == 0)
            continue;
        if (index < 0 || index >= value.count)
            return SIZE_MAX;
        for (int64_t i = 0; i < index; i++)
            before += count_arrays(value.elements[i]);
        value = value.elements[index];
    }
    return value.kind == HLO_ARRAY_VALUE ? before : SIZE_MAX;
}

typedef struct matching {
    graph_build *b;
    const graph_id *outputs;
    graph_id *donors;
    bool *is_taken; /* by parameter */
} matching;

static void try_pair(const matching *m, size_t parameter, size_t output) {
    if (m->is_taken[parameter] || m->donors[output] != GRAPH_NONE ||
        !graph_same_shape(graph_shape_of(m->b, m->b->parameters[parameter]),
                          graph_shape_of(m->b, m->outputs[output])))
        return;
    m->is_taken[parameter] = true;
    m->donors[output] = (graph_id)parameter;
}

const graph_id *hlo_find_donors(const hlo_module *module, graph_build *b,
                                const hlo_value *arguments, hlo_value result,
                                const graph_id *outputs, size_t output_count) {
    graph_context *context = b->context;
    uint32_t argument_count = module->entry->parameter_count;
    matching m = {b, outputs, GRAPH_NEW(context, graph_id, output_count),
                  GRAPH_NEW(context, bool, b->graph.parameter_count)};
    for (size_t output = 0; output < output_count; output++)
        m.donors[output] = GRAPH_NONE;
    size_t *first_array = GRAPH_NEW(context, size_t, argument_count + 1);
    for (uint32_t i = 0; i < argument_count; i++)
        first_array[i + 1] = first_array[i] + count_arrays(arguments[i]);

    context->at = context->subject = NULL;
    size_t *unpaired = NULL, unpaired_count = 0;
    for (size_t i = 0; i < module->donation_count; i++) {
        const hlo_donation *gift = &module->donations[i];
        GRAPH_REQUIRE(b, gift->parameter >= 0 && gift->parameter < argument_count,
                      "parameter %" PRId64 " is donated, but there are %u", gift->parameter,
                      argument_count);
        size_t element = array_at(arguments[gift->parameter], &gift->element);
        size_t output = gift->names_output ? array_at(result, &gift->output) : 0;
        GRAPH_REQUIRE(b, element != SIZE_MAX && output != SIZE_MAX,
                      "the donation of parameter %" PRId64 " names an array that is not there",
                      gift->parameter);
        if (gift->names_output)
            try_pair(&m, first_array[gift->parameter] + element, output);
        else
            GRAPH_PUSH(context, unpaired, unpaired_count, first_array[gift->parameter] + element);
    }
    for (size_t i = 0; i < unpaired_count; i++)
        for (size_t output = 0; output < output_count && !m.is_taken[unpaired[i]]; output++)
            try_pair(&m, unpaired[i], output);
    return m.donors;
}

#include "driver/lift.h"

#include "bir/build.h"
#include "lift/lift.h"
#include "lower/lower.h"

static bool has_same_role(const bir_tensor *a, const bir_tensor *b) {
    return a->input ? a->input == b->input : a->output && a->output == b->output;
}

static void take_names(bir_program *lowered, const bir_program *kernel) {
    VEC_FOREACH (own, &kernel->tensors) {
        if (!own->input && !own->output)
            continue;
        VEC_FOREACH (tensor, &lowered->tensors) {
            if (has_same_role(own, tensor))
                tensor->name = bir_add_string(lowered, bir_string(kernel, own->name));
        }
    }
}

bir_program *lift_kernel(const bir_program *loops, const cost_oracle *oracle, trn_error *error) {
    lower_settings settings = {.cores = VEC_LAST(&loops->functions).core + 1};
    graph *meaning = lift_graph(loops, error);
    bir_program *lowered = meaning ? lower_graph(meaning, oracle, NULL, &settings, error) : NULL;
    graph_free(meaning);
    if (lowered)
        take_names(lowered, loops);
    if (lowered && bir_built(lowered, error))
        return lowered;
    bir_program_free(lowered);
    return NULL;
}

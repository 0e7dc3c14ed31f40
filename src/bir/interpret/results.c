/* The results of a run, as NumPy arrays. */
#include "base/numeric.h"
#include "bir/element.h"
#include "bir/interpret/steps.h"
#include "bir/ranks.h"

#include <string.h>

static char kind_of(bir_dtype dtype) {
    if (dtype == BIR_FLOAT32 || dtype == BIR_FLOAT32R || dtype == BIR_FLOAT16)
        return 'f';
    return bir_dtypes[dtype].class == BIR_CLASS_SIGNED ? 'i' : 'u';
}

npy_array bir_array_form(const bir_program *program, const bir_tensor *tensor) {
    npy_array form = {.kind = kind_of(tensor->dtype), .item_size = bir_dtypes[tensor->dtype].bytes};
    form.count = tensor->partition_bytes * tensor->partitions / form.item_size;
    const int64_t *shape = bir_list(program, tensor->shape, &form.rank);
    double product = 1;
    for (size_t i = 0; i < form.rank && i < NPY_MAX_RANK; i++)
        product *= (double)(form.shape[i] = shape[i]);
    if (form.rank > NPY_MAX_RANK || product != (double)form.count) {
        form.rank = 1;
        form.shape[0] = (int64_t)form.count;
    }
    return form;
}

npy_array bir_parameter_form(const bir_program *program, const bir_tensor *tensor) {
    npy_array form = bir_array_form(program, tensor);
    bir_sharding sharding = bir_sharding_of(program, BIR_PARAMETERS, tensor->input - 1);
    for (size_t d = 0; d < sharding.dimensions; d++) {
        form.shape[d] *= sharding.tiles[d];
        form.count *= (size_t)sharding.tiles[d];
    }
    return form;
}

bool collect_results(memory *state, bir_results *results, trn_error *error) {
    const bir_program *program = state->program;
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        if (!tensor->output)
            continue;
        if (tensor->output > program->tensors.count)
            return error_set(error, "the results are not numbered from 1");
        if (!VEC_RESIZE(results, MAX(results->count, tensor->output)) || !memory_storage(state, id))
            return error_no_memory(error);
        bir_result *result = &results->items[tensor->output - 1];
        if (result->array.data)
            return error_set(error, "two tensors are result %u", tensor->output);
        *result = (bir_result){.array = bir_array_form(program, tensor), .dtype = tensor->dtype};
        result->array.data = state->tensors[id].storage;
        state->tensors[id].storage = NULL;
    }
    VEC_FOREACH (result, results) {
        if (!result->array.data)
            return error_set(error, "no tensor is result %td", result - results->items + 1);
    }
    return true;
}

bool mark_computed(const bir_sample *sample, bir_results *results, trn_error *error) {
    VEC_FOREACH (result, results) {
        if (!(result->computed = calloc(result->array.count + 1, sizeof(bool))))
            return error_no_memory(error);
    }
    VEC_FOREACH (range, sample) {
        const bir_result *result =
            range->result < results->count ? &results->items[range->result] : NULL;
        if (result && range->first < result->array.count)
            memset(result->computed + range->first, true,
                   MIN(range->count, result->array.count - range->first));
    }
    return true;
}

const bir_fault *bir_fault_find(const bir_results *results, bir_fault_kind kind) {
    VEC_FOREACH (fault, &results->faults) {
        if (fault->kind == kind)
            return fault;
    }
    return NULL;
}

double bir_result_number(const bir_result *result, size_t index) {
    double numbers[4];
    const char *element = (const char *)result->array.data + index * result->array.item_size;
    bir_elements_decode(result->dtype, element, 1, numbers);
    return numbers[0];
}

void bir_result_free(bir_result *result) {
    npy_free(&result->array);
    free(result->computed);
}

void bir_results_free(bir_results *results) {
    VEC_FOREACH (result, results)
        bir_result_free(result);
    VEC_FREE(&results->faults);
    VEC_FREE(results);
}

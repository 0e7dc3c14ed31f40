/* Passes NumPy arrays into and out of DRAM tensors. */
#include "base/buffer.h"
#include "base/numeric.h"
#include "bir/element.h"
#include "bir/interpret/steps.h"

#include <inttypes.h>
#include <string.h>

static char kind_of(bir_dtype dtype) {
    if (dtype == BIR_FLOAT32 || dtype == BIR_FLOAT32R || dtype == BIR_FLOAT16)
        return 'f';
    return bir_dtypes[dtype].class == BIR_CLASS_SIGNED ? 'i' : 'u';
}

/* The tensor as an array without data. It is flat if its shape does not tell its size. */
static npy_array form_of(const bir_program *program, const bir_tensor *tensor) {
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

/* Axes of size 1 are ignored. */
static bool same_shape(const npy_array *a, const npy_array *b) {
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < a->rank && a->shape[i] == 1)
            i++;
        while (j < b->rank && b->shape[j] == 1)
            j++;
        if (i == a->rank || j == b->rank)
            return i == a->rank && j == b->rank;
        if (a->shape[i] != b->shape[j])
            return false;
    }
}

static void add_shape(buffer *text, const npy_array *array) {
    buffer_add(text, "[");
    for (size_t i = 0; i < array->rank; i++)
        buffer_format(text, "%s%" PRId64, i ? "," : "", array->shape[i]);
    buffer_add(text, "]");
}

static bool refuse_array(const bir_program *program, const bir_tensor *tensor,
                         const npy_array *given, trn_error *error) {
    npy_array form = form_of(program, tensor);
    buffer text = {0};
    buffer_format(&text, "input %u is %c%zu", tensor->input, given->kind, 8 * given->item_size);
    add_shape(&text, given);
    buffer_format(&text, ", but the parameter '%s' is %s", bir_string(program, tensor->name),
                  bir_dtypes[tensor->dtype].short_name);
    add_shape(&text, &form);
    error_format(error, TRN_FAILED, "%s", buffer_text(&text));
    buffer_free(&text);
    return false;
}

static void convert(const npy_array *given, bir_dtype dtype, unsigned char *storage) {
    double numbers[256];
    for (size_t first = 0; first < given->count; first += COUNT_OF(numbers)) {
        size_t count = MIN(COUNT_OF(numbers), given->count - first);
        for (size_t i = 0; i < count; i++)
            numbers[i] = npy_number(given, first + i);
        bir_elements_encode(dtype, numbers, count, storage + first * bir_dtypes[dtype].bytes);
    }
}

static bool bind_input(memory *state, uint32_t id, const npy_array *given, trn_error *error) {
    const bir_program *program = state->program;
    const bir_tensor *tensor = &program->tensors.items[id];
    npy_array form = form_of(program, tensor);
    bool as_bits =
        given->item_size == form.item_size && (given->kind == form.kind || given->kind == 'V');
    if (!same_shape(given, &form) ||
        (!as_bits && (given->kind == 'V' || bir_numbers_per_element(tensor->dtype) > 1)))
        return refuse_array(program, tensor, given, error);
    memory_tensor *own = &state->tensors[id];
    own->is_borrowed = as_bits && !own->is_written && !tensor->output;
    if (own->is_borrowed) {
        own->storage = given->data;
        return true;
    }
    unsigned char *storage = memory_storage(state, id);
    if (!storage)
        return error_no_memory(error);
    if (as_bits)
        memcpy(storage, given->data, form.count * form.item_size);
    else
        convert(given, tensor->dtype, storage);
    return true;
}

bool bind_inputs(memory *state, const bir_run *run, trn_error *error) {
    const bir_program *program = state->program;
    size_t parameters = 0;
    VEC_FOREACH (tensor, &program->tensors) {
        parameters = MAX(parameters, tensor->input);
    }
    if (parameters != run->input_count)
        return error_set(error, "the program takes %zu input%s, and was given %zu", parameters,
                         parameters == 1 ? "" : "s", run->input_count);
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        uint32_t place = program->tensors.items[id].input;
        if (place && !bind_input(state, id, &run->inputs[place - 1], error))
            return false;
    }
    return true;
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
        *result = (bir_result){.array = form_of(program, tensor), .dtype = tensor->dtype};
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

void bir_results_free(bir_results *results) {
    VEC_FOREACH (result, results) {
        npy_free(&result->array);
        free(result->computed);
    }
    VEC_FREE(&results->faults);
    VEC_FREE(results);
}

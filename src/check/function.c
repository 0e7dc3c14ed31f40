#include "check/function.h"

#include "base/numeric.h"
#include "base/path.h"
#include "bir/element.h"

/* A packed element's four numbers become a last axis. */
static bool widen(const npy_array *narrow, bir_dtype dtype, npy_array *wide, trn_error *error) {
    npy_array form = *narrow;
    size_t each = bir_numbers_per_element(dtype);
    if (each > 1 && form.rank < NPY_MAX_RANK)
        form.shape[form.rank++] = (int64_t)each;
    if (!npy_new(wide, 'f', sizeof(float), form.shape, form.rank, error))
        return false;
    double numbers[1024];
    for (size_t first = 0; first < wide->count; first += COUNT_OF(numbers)) {
        size_t count = MIN(COUNT_OF(numbers), wide->count - first);
        bir_elements_decode(dtype, (const char *)narrow->data + first / each * narrow->item_size,
                            count / each, numbers);
        bir_elements_encode(BIR_FLOAT32, numbers, count, (float *)wide->data + first);
    }
    return true;
}

static bool write_input(const char *folder, size_t index, const npy_array *array, bir_dtype dtype,
                        trn_error *error) {
    path_buffer path;
    npy_array wide = {0};
    bool is_narrow = !bir_dtype_is_integer(dtype) && dtype != BIR_FLOAT32;
    bool ok = path_format(&path, error, "%s/in%zu.npy", folder, index) &&
              (!is_narrow || widen(array, dtype, &wide, error)) &&
              npy_write(path.text, is_narrow ? &wide : array, error);
    npy_free(&wide);
    return ok;
}

static bool read_results(const char *folder, bir_results *results, trn_error *error) {
    for (path_buffer path; path_format(&path, error, "%s/out%zu.npy", folder, results->count);) {
        if (!path_exists(path.text))
            return true;
        if (!VEC_PUSH(results, (bir_result){0}))
            return error_no_memory(error);
        bir_result *result = &VEC_LAST(results);
        if (!npy_read(path.text, &result->array, error))
            return false;
        char kind = result->array.kind;
        result->dtype = kind == 'f' ? BIR_FLOAT32 : kind == 'i' ? BIR_INT64 : BIR_UINT64;
        if (result->array.item_size != bir_dtypes[result->dtype].bytes)
            return error_set(error, "the reference's result %zu is not float32, int64 or uint64",
                             results->count - 1);
    }
    return false;
}

static bool compute(void *context, const check_inputs *inputs, const bir_results *like,
                    bir_results *results, trn_error *error) {
    const check_function *function = context;
    path_buffer folder;
    if (!folder_make_temporary(&folder, NULL, error))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < inputs->count; i++)
        ok = write_input(folder.text, i, &inputs->items[i], function->parameters->items[i].dtype,
                         error);
    ok = ok && function->call(function->context, folder.text, error) &&
         read_results(folder.text, results, error);
    (void)folder_remove(folder.text, NULL);
    (void)like;
    return ok;
}

check_reference check_function_reference(check_function *function) {
    return (check_reference){.name = "the reference", .compute = compute, .context = function};
}

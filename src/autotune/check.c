/* Other tile sizes add in another order, so values may differ by a few roundings of their type. */
#include "autotune/check.h"

#include "base/words.h"

#include <math.h>

bool tune_compute_values(const trn_program *program, const trn_options *options,
                         bir_results *results, trn_error *error) {
    words inputs = {0};
    const char *path;
    for (size_t i = 0; (path = option_text_at(options, "input", i)); i++)
        words_add(&inputs, path);
    bool ok = (!inputs.failed || error_no_memory(error)) &&
              run_program_outputs(program, inputs.items, inputs.count, options, results, error);
    words_free(&inputs);
    return ok;
}

/* As a share of the largest expected value. */
static double tolerance(bir_dtype dtype) {
    if (bir_dtype_is_integer(dtype))
        return 0;
    size_t bytes = bir_dtypes[dtype].bytes;
    return bytes >= 4 ? 1e-3 : bytes == 2 ? 2e-2 : 0.15;
}

static bool compare(const bir_result *got, const bir_result *expected, size_t output,
                    trn_error *error) {
    size_t count = expected->array.count;
    if (got->dtype != expected->dtype || got->array.count != count)
        return error_set(error,
                         "wrong values: output %zu has another size or type than the "
                         "baseline's",
                         output);
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        double value = bir_result_number(expected, i);
        largest = isfinite(value) ? fmax(largest, fabs(value)) : largest;
    }
    double allowed = tolerance(expected->dtype) * largest;
    for (size_t i = 0; i < count; i++) {
        double a = bir_result_number(got, i), b = bir_result_number(expected, i);
        if (!(a == b || fabs(a - b) <= allowed || (isnan(a) && isnan(b))))
            return error_set(error,
                             "wrong values: element %zu of output %zu is %g, and the baseline's %g",
                             i, output, a, b);
    }
    return true;
}

bool tune_check_values(const trn_program *program, const trn_options *options,
                       const bir_results *expected, trn_error *error) {
    bir_results got = {0};
    if (!tune_compute_values(program, options, &got, error))
        return false;
    bool ok = got.count == expected->count ||
              error_set(error, "wrong values: %zu outputs, and the baseline has %zu", got.count,
                        expected->count);
    for (size_t i = 0; ok && i < got.count; i++)
        ok = compare(&got.items[i], &expected->items[i], i, error);
    bir_results_free(&got);
    return ok;
}

/* Finds out which faults bear on the results, by running again. A clean run costs nothing more. */
#include "base/numeric.h"
#include "bir/element.h"
#include "bir/interpret/steps.h"
#include "bir/ranks.h"

#include <math.h>
#include <string.h>

enum {
    CHUNK_ELEMENTS = 256,
    MOST_RETRIED_LINES = 8 /* once one is known to matter, the rest are not worth a run each */
};

static bool is_computed(const bir_result *result, size_t index) {
    return !result->computed || result->computed[index];
}

static bool differ(const bir_result *a, const bir_result *b) {
    size_t size = a->array.item_size;
    const char *first = a->array.data, *second = b->array.data;
    if (memcmp(first, second, a->array.count * size) == 0)
        return false;
    for (size_t i = 0; i < a->array.count; i++) {
        if (!is_computed(a, i) || memcmp(first + i * size, second + i * size, size) == 0)
            continue;
        double x = bir_result_number(a, i), y = bir_result_number(b, i);
        if (bir_numbers_per_element(a->dtype) > 1 || (x != y && !(isnan(x) && isnan(y))))
            return true;
    }
    return false;
}

/* Whether the results change with the undefined values of one fault's line, or of all lines. */
static bool garbling_shows(const bir_program *program, const bir_run *run, const bir_fault *only,
                           const bir_results *results, bool *shows, trn_error *error) {
    bir_results again = {0};
    bool ok = run_once(program, run, (watch){.garbles = true, .only = only}, &again, error);
    *shows = false;
    for (size_t i = 0; ok && i < results->count; i++)
        *shows = *shows || differ(&results->items[i], &again.items[i]);
    bir_results_free(&again);
    return ok;
}

/* The others stop the chip. */
static bool leaves_undefined(const bir_program *program, const bir_fault *fault) {
    return fault->kind == BIR_FAULT_RANGE || program->instrs.items[fault->instr].index_count == 0;
}

static bool drop_harmless(const bir_program *program, const bir_run *run, bir_results *results,
                          trn_error *error) {
    size_t lines = 0, kept = 0, retried = 0;
    VEC_FOREACH (fault, &results->faults) {
        lines += leaves_undefined(program, fault);
    }
    bool any_shows = false, one_is_kept = false;
    if (lines > 0 && !garbling_shows(program, run, NULL, results, &any_shows, error))
        return false;
    VEC_FOREACH (fault, &results->faults) {
        bool counts = true;
        if (leaves_undefined(program, fault)) {
            bool is_last_suspect = --lines == 0 && !one_is_kept;
            counts = any_shows;
            if (any_shows && !is_last_suspect && retried++ < MOST_RETRIED_LINES &&
                !garbling_shows(program, run, fault, results, &counts, error))
                return false;
            one_is_kept |= counts;
        }
        if (counts)
            results->faults.items[kept++] = *fault;
    }
    results->faults.count = kept;
    return true;
}

/* The first element of the results that is NaN, and the first that is infinite. */
typedef struct non_finite {
    bir_element_range nan, infinite; /* each of one element, or none */
} non_finite;

static void find_non_finite(const bir_result *result, uint32_t place, non_finite *found) {
    if (bir_dtypes[result->dtype].class != BIR_CLASS_FLOAT)
        return;
    double numbers[CHUNK_ELEMENTS];
    for (size_t first = 0; first < result->array.count; first += CHUNK_ELEMENTS) {
        size_t count = MIN(CHUNK_ELEMENTS, result->array.count - first);
        if (result->computed && !memchr(result->computed + first, true, count))
            continue;
        const char *elements = (const char *)result->array.data + first * result->array.item_size;
        bir_elements_decode(result->dtype, elements, count, numbers);
        for (size_t i = 0; i < count; i++) {
            if (isfinite(numbers[i]) || !is_computed(result, first + i))
                continue;
            bir_element_range *range = isnan(numbers[i]) ? &found->nan : &found->infinite;
            if (range->count == 0)
                *range = (bir_element_range){place, first + i, 1};
        }
    }
}

/* An infinity is listed for a NaN too, since most NaNs come from one. */
static bool add_non_finite(const bir_program *program, const bir_run *run, bir_results *results,
                           trn_error *error) {
    non_finite found = {0};
    uint32_t in_each_rank = (uint32_t)(results->count / (size_t)bir_rank_count(program));
    for (uint32_t i = 0; i < results->count; i++)
        find_non_finite(&results->items[i], i % in_each_rank, &found);
    if (found.nan.count == 0 && found.infinite.count == 0)
        return true;
    bir_run narrowed = *run;
    narrowed.sample = &(bir_sample){found.nan.count ? &found.nan : &found.infinite, 1, 1};
    bir_results again = {0};
    bool ok = run_once(program, &narrowed, (watch){.non_finite = true}, &again, error);
    VEC_FOREACH (fault, &again.faults) {
        if (fault->kind == BIR_FAULT_INFINITY || (fault->kind == BIR_FAULT_NAN && found.nan.count))
            ok = ok && (VEC_PUSH(&results->faults, *fault) || error_no_memory(error));
    }
    bir_results_free(&again);
    return ok;
}

static int compare_faults(const void *left, const void *right) {
    const bir_fault *a = left, *b = right;
    return a->instr != b->instr ? (a->instr > b->instr) - (a->instr < b->instr)
                                : (int)a->kind - (int)b->kind;
}

static void sort_faults(bir_faults *faults) {
    if (faults->count > 1)
        qsort(faults->items, faults->count, sizeof *faults->items, compare_faults);
}

bool diagnose(const bir_program *program, const bir_run *run, bir_results *results,
              trn_error *error) {
    sort_faults(&results->faults);
    bool ok =
        drop_harmless(program, run, results, error) && add_non_finite(program, run, results, error);
    sort_faults(&results->faults);
    return ok;
}

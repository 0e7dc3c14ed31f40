#include "check/distance.h"

#include "base/numeric.h"
#include "bir/element.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { BLOCK = 1024, LEAST_ROW = 16, OUTLIER_TOLERANCES = 8 };

size_t check_number_count(const bir_result *result) {
    return result->array.count * bir_numbers_per_element(result->dtype);
}

static void decode(const bir_result *result, size_t first, size_t count, double *numbers) {
    size_t each = bir_numbers_per_element(result->dtype);
    bir_elements_decode(result->dtype,
                        (const char *)result->array.data + first / each * result->array.item_size,
                        count / each, numbers);
}

/* The computed numbers of one stretch of a row, side by side. */
typedef struct block {
    const bir_result *from[2];
    size_t next, count;
    size_t places[BLOCK];
    double got[BLOCK], expected[BLOCK];
} block;

/* A double cannot tell all 64-bit integers apart. */
static bool differ_in_bits(const block *b, size_t place) {
    const npy_array *got = &b->from[0]->array, *expected = &b->from[1]->array;
    return got->item_size == 8 && expected->item_size == 8 &&
           ((const uint64_t *)got->data)[place] != ((const uint64_t *)expected->data)[place];
}

static bool next_block(block *b) {
    const bir_result *got = b->from[0];
    size_t each = bir_numbers_per_element(got->dtype), total = check_number_count(got);
    size_t width = got->array.rank ? (size_t)got->array.shape[got->array.rank - 1] * each : 1;
    width =
        width < LEAST_ROW
            ? BLOCK
            : (size_t)round_up((int64_t)width, (int64_t)bir_numbers_per_element(b->from[1]->dtype));
    for (b->count = 0; b->count == 0 && b->next < total;) {
        size_t first = b->next, length = MIN(MIN(width - first % width, BLOCK), total - first);
        b->next += length;
        if (got->computed && !memchr(got->computed + first / each, true, length / each))
            continue;
        decode(got, first, length, b->got);
        decode(b->from[1], first, length, b->expected);
        for (size_t i = 0; i < length; i++) {
            b->places[b->count] = first + i;
            b->got[b->count] = b->got[i];
            b->expected[b->count] = b->expected[i];
            b->count += !got->computed || got->computed[(first + i) / each];
        }
    }
    return b->count > 0;
}

/* Below the normal numbers a type's errors stop shrinking with its values. */
static double least_step(bir_dtype dtype) {
    if (bir_dtypes[dtype].class != BIR_CLASS_FLOAT)
        return 0;
    const uint64_t one = 1;
    double step;
    bir_elements_decode(dtype, &one, 1, &step);
    return fmax(step, FLT_MIN);
}

static double error_at_place(const block *b, size_t i) {
    double got = b->got[i], expected = b->expected[i];
    if (got == expected || (isnan(got) && isnan(expected)))
        return differ_in_bits(b, b->places[i]);
    return isfinite(got) && isfinite(expected) ? fabs(got - expected) : INFINITY;
}

/* A mask's fill, the lowest value many times over, would hide any error in what it leaves. */
static double find_fill(block *b) {
    double lowest = 0;
    size_t times = 0;
    for (b->next = 0; next_block(b);) {
        for (size_t i = 0; i < b->count; i++) {
            times = b->expected[i] < lowest ? 1 : times + (b->expected[i] == lowest);
            lowest = b->expected[i] < lowest && isfinite(b->expected[i]) ? b->expected[i] : lowest;
        }
    }
    return times > 1 && lowest < 0 ? lowest : NAN;
}

static double sum_squares(const block *b, double fill) {
    double sum = 0;
    for (size_t i = 0; i < b->count; i++)
        sum += isfinite(b->expected[i]) && b->expected[i] != fill ? b->expected[i] * b->expected[i]
                                                                  : 0;
    return sum;
}

check_distance check_distance_of(const bir_result *got, const bir_result *expected,
                                 double tolerance) {
    block b = {.from = {got, expected}};
    check_distance distance = {0};
    double fill = find_fill(&b), norm = 0, unfilled = 0, errors = 0, worst = 0;
    for (b.next = 0; next_block(&b); distance.count += b.count) {
        norm += sum_squares(&b, NAN);
        unfilled += sum_squares(&b, fill);
    }
    double step = tolerance > 0 ? least_step(got->dtype) : 0;
    double share = bir_dtype_is_integer(got->dtype) ? 0 : OUTLIER_TOLERANCES * tolerance;
    for (b.next = 0; next_block(&b);) {
        double around =
            sqrt(fmax(unfilled / (double)distance.count, sum_squares(&b, fill) / (double)b.count));
        for (size_t i = 0; i < b.count; i++) {
            double error = error_at_place(&b, i);
            if (error == 0)
                continue;
            distance.max_error = MAX(distance.max_error, error);
            errors += error > step ? error * error : 0;
            double size = isfinite(error) ? fabs(b.expected[i]) + around : 1;
            distance.outliers += error > share * size + step;
            if (error / size > worst) {
                worst = error / size;
                distance.worst = b.places[i] / bir_numbers_per_element(got->dtype);
                distance.got = b.got[i];
                distance.expected = b.expected[i];
            }
        }
    }
    distance.relative_l2 = errors > 0 ? sqrt(errors / norm) : 0;
    return distance;
}

bool check_is_degenerate(const bir_result *result, const bool *computed) {
    bir_result marked = *result;
    marked.computed = (bool *)computed;
    block b = {.from = {&marked, result}};
    size_t count = 0, infinities = 0;
    for (; next_block(&b); count += b.count) {
        for (size_t i = 0; i < b.count; i++) {
            if (isnan(b.got[i]))
                return true;
            infinities += isinf(b.got[i]) != 0;
        }
    }
    return infinities > count / 2;
}

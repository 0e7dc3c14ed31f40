/* Instructions that search or summarise each partition's row. */
#include "bir/interpret/semantics.h"

#include <math.h>

enum { TOP_COUNT = 8, STATS_PER_GROUP = 6, GPSIMD_CORE_PARTITIONS = 16 };

typedef void row_function(const double *data, size_t count, double *result, size_t result_count);

static void map_rows(machine *chip, row_function *function) {
    tile data = machine_read_floats(chip, chip->ins), result = machine_blank(chip, chip->outs);
    for (size_t row = 0; row < data.rows; row++)
        function(tile_row(data, row), data.columns, tile_row(result, row), result.columns);
    machine_write(chip, chip->outs, result);
}

/* The count, mean and sum of squared deviations of every second value. */
static void summarise(const double *data, size_t first, size_t end, double *triple) {
    double count = 0, sum = 0, squares = 0;
    for (size_t i = first; i < end; i += 2, count++)
        sum += data[i];
    double mean = count > 0 ? sum / count : 0;
    for (size_t i = first; i < end; i += 2)
        squares += (data[i] - mean) * (data[i] - mean);
    triple[0] = count;
    triple[1] = mean;
    triple[2] = squares;
}

static void stats_of(const double *data, size_t count, double *result, size_t result_count) {
    size_t groups = result_count / STATS_PER_GROUP, size = count / groups;
    for (size_t i = 0; i < 2 * groups; i++)
        summarise(data + i / 2 * size, i % 2, size, result + 3 * i);
}

void run_stats(machine *chip) {
    map_rows(chip, stats_of);
}

static void aggregate_of(const double *triples, size_t length, double *result,
                         size_t result_count) {
    (void)result_count;
    double count = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < length; i += 3) {
        count += triples[i];
        sum += triples[i] * triples[i + 1];
    }
    double mean = sum / count;
    for (size_t i = 0; i < length; i += 3)
        squares += triples[i + 2] + triples[i] * (triples[i + 1] - mean) * (triples[i + 1] - mean);
    result[0] = mean;
    result[1] = squares / count;
}

void run_aggregate(machine *chip) {
    map_rows(chip, aggregate_of);
}

static void largest_of(const double *data, size_t count, double *top, size_t top_count) {
    for (size_t i = 0; i < top_count; i++)
        top[i] = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        size_t at = top_count;
        for (; at > 0 && (data[i] > top[at - 1] || isnan(data[i])); at--) {
            if (at < top_count)
                top[at] = top[at - 1];
        }
        if (at < top_count)
            top[at] = data[i];
    }
}

void run_max8(machine *chip) {
    map_rows(chip, largest_of);
}

/* Replaces each of `values` by where it first occurs in `data`, or by infinity, which an unsigned
 * result stores as all ones. Equal values take successive places, and what is found becomes NaN. */
static void find_values(tile data, tile values, bool from_last) {
    for (size_t row = 0; row < data.rows; row++) {
        double *own = tile_row(data, row);
        for (size_t n = 0; n < TOP_COUNT; n++) {
            double *value = tile_row(values, row) + (from_last ? TOP_COUNT - 1 - n : n);
            size_t at = 0;
            while (at < data.columns && own[at] != *value)
                at++;
            *value = at < data.columns ? (double)at : INFINITY;
            if (at < data.columns)
                own[at] = NAN;
        }
    }
}

void run_find8(machine *chip) {
    tile places = machine_read_floats(chip, &chip->ins[1]);
    find_values(machine_read_floats(chip, &chip->ins[0]), places, false);
    machine_write(chip, chip->outs, places);
}

void run_replace8(machine *chip) {
    tile data = machine_read_floats(chip, &chip->ins[0]),
         places = machine_read_floats(chip, &chip->ins[1]);
    tile replacement = machine_read_floats(chip, &chip->ins[2]);
    find_values(data, places, true);
    for (size_t i = 0; i < places.rows * TOP_COUNT; i++) {
        size_t row = i / TOP_COUNT;
        if (isfinite(places.numbers[i]))
            tile_row(data, row)[(size_t)places.numbers[i]] = tile_at(replacement, row, 0);
    }
    machine_write(chip, &chip->outs[0], data);
    if (chip->instr->out_count > 1)
        machine_write(chip, &chip->outs[1], places);
}

/* Where each element's segment starts, then where each ends. Segment 0 is padding. */
static void bounds_of(const double *ids, size_t count, double *result, size_t result_count) {
    (void)result_count;
    for (size_t start = 0, end = 0; start < count; start = end) {
        for (end++; end < count && ids[end] == ids[start];)
            end++;
        for (size_t i = start; i < end; i++) {
            result[i] = (double)(ids[start] != 0 ? start : count);
            result[count + i] = ids[start] != 0 ? (double)end : -1;
        }
    }
}

void run_sequence_bounds(machine *chip) {
    map_rows(chip, bounds_of);
}

/* Each GpSimd core works on the first of its partitions alone. */
void run_nonzero(machine *chip) {
    tile data = machine_read(chip, &chip->ins[0]), result = machine_read(chip, chip->outs);
    tile first = machine_read(chip, &chip->ins[1]), padding = machine_read(chip, &chip->ins[2]);
    for (size_t row = 0; row < data.rows; row += GPSIMD_CORE_PARTITIONS) {
        double *found = tile_row(result, row);
        size_t count = 0;
        for (size_t i = 0; i < data.columns; i++) {
            found[i] = tile_at(padding, row, 0);
            if (tile_at(data, row, i) != 0)
                found[count++] = tile_at(first, row, 0) + (double)i;
        }
        found[data.columns] = (double)count;
    }
    machine_write(chip, chip->outs, result);
}

typedef struct candidate {
    double value;
    size_t index;
} candidate;

/* NaN counts as the least, and of equal values the first as the larger. */
static int compare_candidates(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    double first = fmax(a->value, -INFINITY), second = fmax(b->value, -INFINITY);
    if (first != second)
        return first < second ? -1 : 1;
    return (a->index < b->index) - (a->index > b->index);
}

static double *in_snake(tile values, size_t first_row, size_t i) {
    return tile_row(values, first_row + i % GPSIMD_CORE_PARTITIONS) + i / GPSIMD_CORE_PARTITIONS;
}

void run_top_k(machine *chip) {
    tile data = machine_read(chip, chip->ins);
    tile values = machine_read(chip, &chip->outs[0]), indices = machine_read(chip, &chip->outs[1]);
    size_t count = chip->attrs->number;
    candidate *all = machine_scratch(chip, count * sizeof *all);
    for (size_t row = 0; row < data.rows; row += GPSIMD_CORE_PARTITIONS) {
        for (size_t i = 0; i < count; i++)
            all[i] = (candidate){*in_snake(data, row, i), i};
        qsort(all, count, sizeof *all, compare_candidates);
        for (size_t i = 0; i < values.columns; i++) {
            candidate kept = all[count - values.columns + i];
            *in_snake(values, row, i) = kept.value;
            *in_snake(indices, row, i) = (double)kept.index;
        }
    }
    machine_write(chip, &chip->outs[0], values);
    machine_write(chip, &chip->outs[1], indices);
}

/* Sorts a pattern's dims by step, and joins the runs that touch. */
#include "bir/runs.h"

#include "base/numeric.h"
#include "bir/region.h"

#include <string.h>

static bir_row_set rows_of(const bir_region *region, int64_t base) {
    int64_t low = base + region->low_row, high = MIN(base + region->high_row, TARGET_PARTITIONS);
    if (low >= high)
        return region->high_row > region->low_row ? ~(bir_row_set)0 : 0;
    int64_t step = llabs(region->row_step);
    if (step <= 1)
        return bir_row_range((uint64_t)low, (uint64_t)(high - low));
    bir_row_set rows = 0;
    for (int64_t row = low; row < high; row += step)
        rows |= (bir_row_set)1 << row;
    return rows;
}

static void insert_dim(bir_runs *runs, uint64_t step, uint64_t count) {
    size_t at = runs->rank++;
    for (; at > 0 && runs->dims[at - 1].step > step; at--)
        runs->dims[at] = runs->dims[at - 1];
    runs->dims[at].step = step;
    runs->dims[at].count = count;
}

static bool has_more_runs_than(const bir_runs *runs, uint64_t most) {
    uint64_t count = 1;
    for (size_t i = 0; i < runs->rank; i++) {
        if (__builtin_mul_overflow(count, runs->dims[i].count, &count))
            return true;
    }
    return count > most;
}

static void join_closest(bir_runs *runs) {
    runs->length += runs->dims[0].step * (runs->dims[0].count - 1);
    memmove(runs->dims, runs->dims + 1, --runs->rank * sizeof *runs->dims);
}

void bir_runs_of_dims(uint64_t byte, uint64_t size, const bir_dim *dims, size_t rank,
                      bir_runs *runs) {
    runs->start = byte;
    runs->length = size;
    runs->rank = 0;
    for (const bir_dim *dim = dims; dim < dims + rank; dim++) {
        if (dim->count <= 1 || dim->step == 0)
            continue;
        uint64_t step = (uint64_t)llabs(dim->step) * size;
        runs->start -= dim->step < 0 ? step * (uint64_t)(dim->count - 1) : 0;
        insert_dim(runs, step, (uint64_t)dim->count);
    }
    while (runs->rank > 0 && runs->dims[0].step <= runs->length)
        join_closest(runs);
}

static void find_runs(const bir_program *program, const bir_operand *operand, int64_t first_row,
                      uint64_t most_runs, bir_runs *runs) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    bir_region region;
    bool known = bir_locate_or_whole(program, operand, &region);
    runs->rows = rows_of(&region, first_row);
    if (!known || region.high_byte == region.low_byte) {
        runs->length = (uint64_t)region.high_byte;
        return;
    }
    size_t first = !bir_is_in(program, operand, BIR_DRAM);
    bir_runs_of_dims(runs->start + (uint64_t)region.byte, bir_dtypes[operand->dtype].bytes,
                     pattern->dims + first, pattern->rank - first, runs);
    while (runs->rank > 0 &&
           (runs->dims[0].step <= runs->length || has_more_runs_than(runs, most_runs)))
        join_closest(runs);
}

void bir_runs_of(const bir_program *program, const bir_operand *operand, bool placed,
                 uint64_t most_runs, bir_runs *runs) {
    const bir_tensor *tensor = bir_tensor_of(program, operand);
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    runs->start = placed ? bir_tile_start(tensor) : 0;
    runs->rank = 0;
    if (!placed || pattern->symbolic || pattern->index_kind ||
        !bir_is_plain(tensor, pattern, operand)) {
        find_runs(program, operand, placed ? tensor->base_partition : 0, most_runs, runs);
        return;
    }
    uint64_t size = bir_dtypes[operand->dtype].bytes;
    runs->rows = bir_row_range(tensor->base_partition, (uint64_t)pattern->partitions);
    runs->start += (uint64_t)operand->offset * size;
    runs->length = (uint64_t)pattern->run * size;
}

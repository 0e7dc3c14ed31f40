/* One dim of an access, whose step is a multiple of the pitch, runs down the rows. */
#include "bir/fold.h"

#include "base/numeric.h"

enum { LEAST_PITCH_BYTES = 16, MOST_ROW_STEP = 32 };

static bool runs_down_rows(uint64_t step, uint64_t pitch) {
    return pitch && step % pitch == 0 && step / pitch <= MOST_ROW_STEP;
}

/* Of the dims that could, the longest; or the rank. */
static size_t row_dim_of(const bir_runs *runs, uint64_t pitch) {
    size_t best = runs->rank;
    for (size_t d = 0; d < runs->rank; d++) {
        if (runs_down_rows(runs->dims[d].step, pitch) && runs->length <= pitch &&
            (best == runs->rank || runs->dims[d].count > runs->dims[best].count))
            best = d;
    }
    return best;
}

uint64_t bir_runs_folded(const bir_runs *runs, uint64_t pitch) {
    size_t d = row_dim_of(runs, pitch);
    return d < runs->rank ? runs->dims[d].count : 1;
}

/* Boyer and Moore's majority vote, in which an access weighs as much as it has runs. */
void bir_vote_pitch(bir_pitch_vote *vote, const bir_runs *runs) {
    uint64_t step = 0, most = 0, weight = 1;
    for (size_t d = 0; d < runs->rank; d++) {
        weight *= runs->dims[d].count;
        if (runs->dims[d].step >= LEAST_PITCH_BYTES && runs->dims[d].count >= most) {
            step = runs->dims[d].step;
            most = runs->dims[d].count;
        }
    }
    if (!step)
        return;
    if (runs_down_rows(step, vote->pitch) && runs->length <= vote->pitch)
        vote->lead += weight;
    else if (runs_down_rows(vote->pitch, step))
        *vote = (bir_pitch_vote){step, vote->lead + weight};
    else if (vote->lead >= weight)
        vote->lead -= weight;
    else
        *vote = (bir_pitch_vote){step, weight - vote->lead};
}

typedef struct folder {
    const bir_runs *runs;
    uint64_t pitch;
    size_t row_dim;
    uint64_t row_count, row_step;
    bir_rectangle_fn *give;
    void *context;
} folder;

/* `length` bytes from `start`, which stay within its row, in `count` rows that lie `step` apart. */
static bool give_rows(const folder *self, uint64_t start, uint64_t length, uint64_t count,
                      uint64_t step) {
    uint64_t pitch = self->pitch, row = start / pitch, column = start % pitch;
    while (length > 0 && count > 0) {
        uint64_t first = row % TARGET_PARTITIONS;
        uint64_t taken = MIN(count, (TARGET_PARTITIONS - 1 - first) / step + 1);
        bir_row_set rows = bir_row_range(first, step == 1 ? taken : 1);
        for (uint64_t i = 1; step > 1 && i < taken; i++)
            rows |= rows << step;
        uint64_t bands = length == pitch && taken == TARGET_PARTITIONS ? count / taken : 1;
        if (!self->give(self->context, rows, row / TARGET_PARTITIONS * pitch + column,
                        length * bands))
            return false;
        row += taken * bands * step;
        count -= taken * bands;
    }
    return true;
}

static bool give_run(const folder *self, uint64_t start) {
    uint64_t pitch = self->pitch, length = self->runs->length;
    if (!pitch)
        return self->give(self->context, self->runs->rows, start, length);
    uint64_t head = MIN(length, pitch - start % pitch), rest = length - head;
    return give_rows(self, start, head, self->row_count, self->row_step) &&
           (rest == 0 || (give_rows(self, start + head, pitch, rest / pitch, 1) &&
                          give_rows(self, start + length - rest % pitch, rest % pitch,
                                    self->row_count, self->row_step)));
}

static bool give_runs(const folder *self, size_t rank, uint64_t start) {
    if (rank == 0)
        return give_run(self, start);
    uint64_t count = rank - 1 == self->row_dim ? 1 : self->runs->dims[rank - 1].count;
    for (uint64_t i = 0; i < count; i++) {
        if (!give_runs(self, rank - 1, start + i * self->runs->dims[rank - 1].step))
            return false;
    }
    return true;
}

bool bir_fold(const bir_runs *runs, uint64_t pitch, bir_rectangle_fn *give, void *context) {
    folder self = {runs, pitch, row_dim_of(runs, pitch), 1, 1, give, context};
    if (pitch && self.row_dim < runs->rank) {
        self.row_count = runs->dims[self.row_dim].count;
        self.row_step = runs->dims[self.row_dim].step / pitch;
    }
    return runs->length == 0 || give_runs(&self, runs->rank, runs->start);
}

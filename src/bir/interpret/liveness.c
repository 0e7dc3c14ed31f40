/* Each tensor has a bitmap of the units of a row. A unit is the smallest element that any access
 * uses, unless the tensor is huge. */
#include "bir/interpret/liveness.h"

#include "bir/interpret/bits.h"
#include "bir/region.h"
#include "bir/runs.h"

enum { LARGEST_ELEMENT_SHIFT = 3, MOST_UNITS = 1 << 28, MOST_RUNS = 1 << 12 };

typedef struct place {
    uint64_t *units; /* NULL while nothing is wanted */
    uint64_t rows[TARGET_PARTITIONS / 64];
    uint64_t bytes; /* of a row */
    int unit_shift;
    bool is_written, is_shared, grew;
} place;

struct liveness {
    const bir_program *program;
    size_t place_count;
    /* One for each tensor. Tiles placed by hand may alias, so all of those in a space share one. */
    place places[];
};

static bool is_pinned(const bir_tensor *tensor) {
    return tensor->pinned && tensor->space != BIR_DRAM;
}

static place *place_of(liveness *self, uint32_t id) {
    const bir_tensor *tensor = &self->program->tensors.items[id];
    return &self->places[is_pinned(tensor) ? self->program->tensors.count + tensor->space : id];
}

static void measure_places(liveness *self) {
    const bir_program *program = self->program;
    for (size_t i = 0; i < self->place_count; i++)
        self->places[i].unit_shift = LARGEST_ELEMENT_SHIFT;
    VEC_FOREACH (instr, &program->instrs) {
        for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
            const bir_operand *operand = bir_outs(program, instr) + i;
            if (operand->kind != BIR_ACCESS)
                continue;
            place *own = place_of(self, operand->tensor);
            own->is_written |= i < instr->out_count;
            own->unit_shift = MIN(own->unit_shift, __builtin_ctz(bir_dtypes[operand->dtype].bytes));
        }
    }
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        place *own = place_of(self, id);
        uint64_t end = bir_row_bytes(tensor) + (is_pinned(tensor) ? bir_tile_start(tensor) : 0);
        own->bytes = MAX(own->bytes, end);
        own->is_shared =
            program->functions.count > 1 && (tensor->space == BIR_DRAM || tensor->pinned);
        while (own->bytes >> own->unit_shift > MOST_UNITS)
            own->unit_shift++;
    }
}

liveness *liveness_open(const bir_program *program) {
    size_t count = program->tensors.count + BIR_SPACE_COUNT;
    liveness *self = calloc(1, sizeof *self + count * sizeof(place));
    if (!self)
        return NULL;
    self->program = program;
    self->place_count = count;
    measure_places(self);
    return self;
}

void liveness_reset(liveness *self) {
    for (place *own = self->places; own < self->places + self->place_count; own++) {
        free(own->units);
        own->units = NULL;
        bits_fill(own->rows, 0, TARGET_PARTITIONS, false);
    }
}

void liveness_close(liveness *self) {
    if (self)
        liveness_reset(self);
    free(self);
}

bool liveness_shared_grew(liveness *self) {
    bool grew = false;
    for (place *own = self->places; own < self->places + self->place_count; own++) {
        grew |= own->is_shared && own->grew;
        own->grew = false;
    }
    return grew;
}

static uint64_t unit_below(const place *own, uint64_t byte) {
    return byte >> own->unit_shift;
}

static uint64_t unit_above(const place *own, uint64_t byte) {
    return (MIN(byte, own->bytes) + (UINT64_C(1) << own->unit_shift) - 1) >> own->unit_shift;
}

typedef enum marking { TEST, WANT, OVERWRITE } marking;

/* Returns whether a test found a wanted unit. Only units that lie wholly inside are overwritten. */
static bool mark_bytes(place *own, marking action, uint64_t first, uint64_t end) {
    uint64_t low = unit_below(own, first), high = unit_above(own, end);
    if (action == WANT)
        own->grew |= bits_fill(own->units, low, high, true);
    else if (action == OVERWRITE)
        bits_fill(own->units, unit_above(own, first), unit_below(own, MIN(end, own->bytes)), false);
    return action == TEST && bits_find(own->units, low, high, true) < high;
}

static bool mark_runs(place *own, marking action, const bir_runs *runs, size_t rank,
                      uint64_t start) {
    if (rank == 0)
        return mark_bytes(own, action, start, start + runs->length);
    for (uint64_t i = 0; i < runs->dims[rank - 1].count; i++) {
        if (mark_runs(own, action, runs, rank - 1, start + i * runs->dims[rank - 1].step))
            return true;
    }
    return false;
}

static bool mark_whole(liveness *self, marking action, const bir_operand *access) {
    place *own = place_of(self, access->tensor);
    bir_runs runs;
    bir_runs_of(self->program, access, is_pinned(bir_tensor_of(self->program, access)), MOST_RUNS,
                &runs);
    uint64_t rows[] = {(uint64_t)runs.rows, (uint64_t)(runs.rows >> 64)};
    if (action == WANT) {
        own->grew |= (rows[0] & ~own->rows[0]) || (rows[1] & ~own->rows[1]);
        own->rows[0] |= rows[0];
        own->rows[1] |= rows[1];
    }
    if (action == TEST && !((own->rows[0] & rows[0]) || (own->rows[1] & rows[1])))
        return false;
    if (action == OVERWRITE && ((own->rows[0] & ~rows[0]) || (own->rows[1] & ~rows[1])))
        return false;
    return mark_runs(own, action, &runs, runs.rank, runs.start);
}

bool liveness_touches(liveness *self, const bir_operand *access) {
    return access->kind == BIR_ACCESS && place_of(self, access->tensor)->units &&
           mark_whole(self, TEST, access);
}

static bool is_fixed(const bir_program *program, const bir_operand *access) {
    const bir_pattern *pattern = bir_pattern_of(program, access);
    return access->kind == BIR_ACCESS && !pattern->index_kind && !pattern->symbolic &&
           bir_row_count(bir_tensor_of(program, access)) <= TARGET_PARTITIONS &&
           bir_locate(program, access, &(bir_region){0});
}

void liveness_overwrite(liveness *self, const bir_operand *access) {
    const bir_pattern *pattern = bir_pattern_of(self->program, access);
    if (!is_fixed(self->program, access) || pattern->run == 0 || pattern->partitions > MOST_RUNS)
        return;
    const place *own = place_of(self, access->tensor);
    if (own->units && !own->is_shared)
        mark_whole(self, OVERWRITE, access);
}

bool liveness_can_select(const liveness *self, const bir_operand *access, uint64_t rows,
                         uint64_t columns) {
    const bir_pattern *pattern = bir_pattern_of(self->program, access);
    return rows <= SELECTION_MOST && columns <= SELECTION_MOST && rows * columns > 0 &&
           (uint64_t)(pattern->partitions * pattern->elements) == rows * columns &&
           is_fixed(self->program, access) &&
           ((uint64_t)pattern->partitions == rows || bir_is_in(self->program, access, BIR_DRAM));
}

/* An access, as the dims that lie within one row of its place. */
typedef struct layout {
    place *place;
    const bir_dim *dims;
    size_t rank;
    int64_t size, start;   /* of an element, and the byte of the first */
    int64_t row, row_step; /* of a tile */
    bool is_tile;
} layout;

static layout layout_of(liveness *self, const bir_operand *access) {
    const bir_tensor *tensor = bir_tensor_of(self->program, access);
    const bir_pattern *pattern = bir_pattern_of(self->program, access);
    bir_region region;
    bir_locate(self->program, access, &region);
    bool is_tile = tensor->space != BIR_DRAM;
    return (layout){
        .place = place_of(self, access->tensor),
        .dims = pattern->dims + is_tile,
        .rank = pattern->rank - (size_t)is_tile,
        .size = bir_dtypes[access->dtype].bytes,
        .start = region.byte + (is_pinned(tensor) ? (int64_t)bir_tile_start(tensor) : 0),
        .row = region.row + (is_pinned(tensor) ? tensor->base_partition : 0),
        .row_step = region.row_step,
        .is_tile = is_tile,
    };
}

static uint64_t place_row(const layout *access, uint64_t row) {
    return (uint64_t)(access->row + (int64_t)row * access->row_step) % TARGET_PARTITIONS;
}

/* Sets `*byte` to where element `index` lies, and returns how many follow it in a row. */
static uint64_t locate_run(const layout *access, uint64_t index, uint64_t *byte) {
    int64_t offset = 0;
    uint64_t length = 1;
    for (size_t i = access->rank; i-- > 0;) {
        const bir_dim *dim = &access->dims[i];
        int64_t at = (int64_t)index % dim->count;
        if (i + 1 == access->rank && dim->step == 1)
            length = (uint64_t)(dim->count - at);
        offset += at * dim->step;
        index /= (uint64_t)dim->count;
    }
    *byte = (uint64_t)(access->start + offset * access->size);
    return length;
}

/* Adds the wanted columns of the row that starts at element `first`; false if it has none. */
static bool select_columns(const layout *access, uint64_t first, selection *wanted) {
    const place *own = access->place;
    uint64_t size = (uint64_t)access->size;
    bool found = false;
    for (uint64_t column = 0, length, byte; column < wanted->columns; column += length) {
        length = locate_run(access, first + column, &byte);
        length = MIN(length, wanted->columns - column);
        uint64_t end = byte + length * size, end_unit = unit_above(own, end);
        BITS_FOREACH_RUN (low, high, own->units, unit_below(own, byte), end_unit) {
            uint64_t from = MAX(low << own->unit_shift, byte),
                     to = MIN(high << own->unit_shift, end);
            bits_fill(wanted->column_bits, column + (from - byte) / size,
                      column + (to - byte + size - 1) / size, true);
            found = true;
        }
    }
    return found;
}

void liveness_select(liveness *self, const bir_operand *operand, selection *wanted) {
    layout access = layout_of(self, operand);
    if (!access.place->units || (access.is_tile && !select_columns(&access, 0, wanted)))
        return;
    for (uint64_t row = 0; row < wanted->rows; row++) {
        if (access.is_tile ? bits_has(access.place->rows, place_row(&access, row))
                           : select_columns(&access, row * wanted->columns, wanted))
            wanted->row_bits[row / 64] |= UINT64_C(1) << row % 64;
    }
}

static void want_columns(const layout *access, uint64_t first, const selection *part) {
    BITS_FOREACH_RUN (low, high, part->column_bits, 0, part->columns) {
        for (uint64_t column = low, length, byte; column < high; column += length) {
            length = locate_run(access, first + column, &byte);
            length = MIN(length, high - column);
            mark_bytes(access->place, WANT, byte, byte + length * (uint64_t)access->size);
        }
    }
}

static bool make_bitmap(place *own) {
    if (!own->units)
        own->units = calloc(unit_above(own, own->bytes) / 64 + 1, sizeof *own->units);
    return own->units;
}

static bool is_everything(const selection *part) {
    return bits_find(part->row_bits, 0, part->rows, false) == part->rows &&
           bits_find(part->column_bits, 0, part->columns, false) == part->columns;
}

bool liveness_want(liveness *self, const bir_operand *operand, const selection *part) {
    if (operand->kind != BIR_ACCESS || !place_of(self, operand->tensor)->is_written)
        return true;
    if (!make_bitmap(place_of(self, operand->tensor)))
        return false;
    if (!part || is_everything(part)) {
        mark_whole(self, WANT, operand);
        return true;
    }
    layout access = layout_of(self, operand);
    if (access.is_tile)
        want_columns(&access, 0, part);
    BITS_FOREACH_RUN (low, high, part->row_bits, 0, part->rows) {
        for (uint64_t row = low; row < high; row++) {
            uint64_t own_row = place_row(&access, row);
            access.place->grew |= bits_fill(access.place->rows, own_row, own_row + 1, true);
            if (!access.is_tile)
                want_columns(&access, row * part->columns, part);
        }
    }
    return true;
}

bool liveness_want_bytes(liveness *self, uint32_t tensor, uint64_t first, uint64_t end) {
    place *own = place_of(self, tensor);
    if (!make_bitmap(own))
        return false;
    bits_fill(own->rows, 0, 1, true);
    mark_bytes(own, WANT, first, end);
    return true;
}

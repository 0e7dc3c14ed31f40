#include "lift/tiles.h"

#include "base/numeric.h"
#include "lift/join.h"

/* These keep the work for an instruction bounded. */
enum { MOST_RUNS = 512, MOST_PIECES = 4096, MOST_WAITING = 16, MOST_SETS = 512, LATEST_SETS = 8 };

static const int groups[] = {LIFT_ROWS, LIFT_COLUMNS};

static lift_box box_of(const lift_access *access) {
    lift_box box = {{access->row, access->column}, {access->row + 1, access->column + 1}};
    for (int d = 0; d < access->rank; d++) {
        int64_t reach = access->dims[d].step * (access->dims[d].count - 1);
        (reach < 0 ? box.first : box.end)[d > 0] += reach;
    }
    return box;
}

static bool overlap(const lift_box *a, const lift_box *b) {
    return a->first[0] < b->end[0] && b->first[0] < a->end[0] && a->first[1] < b->end[1] &&
           b->first[1] < a->end[1];
}

static const lift_piece *piece_at(const lift_contents *tile, const int64_t place[2]) {
    lift_box point = {{place[0], place[1]}, {place[0] + 1, place[1] + 1}};
    for (size_t i = tile->count; i-- > 0;)
        if (overlap(&tile->items[i].box, &point))
            return &tile->items[i];
    return NULL;
}

/* Values in a row that could not be joined yet. */
typedef struct chain {
    const lift_value *waiting[MOST_WAITING];
    int count, group;
} chain;

static bool extend(lifter *l, chain *c, const lift_value *next) {
    for (const lift_value *both; next && c->count > 0; next = both, c->count--)
        if (!(both = lift_join(l, c->waiting[c->count - 1], next, c->group)))
            break;
    if (!next || c->count == MOST_WAITING)
        return false;
    c->waiting[c->count++] = next;
    return true;
}

/* The one value of the chain, which starts at `first`; or NULL, and the seam. */
static const lift_value *whole_of(const chain *c, int64_t first, lift_seam *seam) {
    if (c->count > 1)
        *seam = (lift_seam){c->group, first + lift_size_of(c->waiting[0], c->group)};
    return c->count == 1 ? c->waiting[0] : NULL;
}

static const lift_value *part_of(lifter *l, const lift_piece *piece, lift_box box) {
    const lift_value *value = piece->value;
    for (int side = 0; value && side < 2; side++) {
        bir_dim dim = {.step = 1, .count = box.end[side] - box.first[side]};
        value = lift_view(l, value, groups[side], box.first[side] - piece->origin[side], &dim, 1);
    }
    return value;
}

/* Cuts the box into bands of rows that no piece starts or ends in, and those into pieces. */
static const lift_value *read_box(lifter *l, const lift_contents *tile, lift_box box,
                                  lift_seam *seam) {
    chain bands = {.group = LIFT_ROWS};
    for (lift_box band = box; band.first[0] < box.end[0]; band.first[0] = band.end[0]) {
        band.end[0] = box.end[0];
        VEC_FOREACH (piece, tile) {
            if (overlap(&piece->box, &band))
                band.end[0] =
                    MIN(band.end[0], piece->box.first[0] > band.first[0] ? piece->box.first[0]
                                                                         : piece->box.end[0]);
        }
        chain parts = {.group = LIFT_COLUMNS};
        for (lift_box part = band; part.first[1] < box.end[1]; part.first[1] = part.end[1]) {
            const lift_piece *piece = piece_at(tile, part.first);
            part.end[1] = piece ? MIN(box.end[1], piece->box.end[1]) : 0;
            if (!piece) {
                int side = part.first[0] == box.first[0];
                *seam = (lift_seam){groups[side], part.first[side]};
                return NULL;
            }
            if (!extend(l, &parts, part_of(l, piece, part)))
                return parts.count > 1 ? whole_of(&parts, box.first[1], seam) : NULL;
        }
        if (!extend(l, &bands, whole_of(&parts, box.first[1], seam)))
            return NULL;
    }
    return whole_of(&bands, box.first[0], seam);
}

static const lift_value *viewed(lifter *l, const lift_value *value, const int64_t origin[2],
                                const lift_access *access) {
    if (value)
        value = lift_view(l, value, LIFT_ROWS, access->row - origin[0], access->dims, 1);
    return value ? lift_view(l, value, LIFT_COLUMNS, access->column - origin[1], access->dims + 1,
                             access->rank - 1)
                 : NULL;
}

/* One step of its outermost free dim. */
static lift_access slab_of(const lift_access *access, int64_t step) {
    lift_access slab = *access;
    slab.column += step * access->dims[1].step;
    slab.rank--;
    memmove(slab.dims + 1, slab.dims + 2, (size_t)(slab.rank - 1) * sizeof(bir_dim));
    return slab;
}

const lift_value *lift_read_tile(lifter *l, const lift_contents *tile, const lift_access *access,
                                 lift_seam *seam) {
    lift_box box = box_of(access);
    const lift_piece *piece = piece_at(tile, box.first);
    if (!piece)
        return NULL;
    const lift_value *value = box.end[0] <= piece->box.end[0] && box.end[1] <= piece->box.end[1]
                                  ? viewed(l, piece->value, piece->origin, access)
                                  : viewed(l, read_box(l, tile, box, seam), box.first, access);
    if (value || access->rank < 2 || access->dims[1].count > MOST_RUNS ||
        (access->rank == 2 && access->dims[1].step == 1))
        return value;
    chain slabs = {.group = LIFT_COLUMNS};
    lift_seam unused;
    for (int64_t step = 0; step < access->dims[1].count; step++) {
        lift_access slab = slab_of(access, step);
        if (!extend(l, &slabs, lift_read_tile(l, tile, &slab, &unused)))
            return NULL;
    }
    return whole_of(&slabs, 0, &unused);
}

bool lift_is_unwritten(const lift_contents *tile, const lift_access *access) {
    lift_box box = box_of(access);
    VEC_FOREACH (piece, tile) {
        if (overlap(&piece->box, &box))
            return false;
    }
    return true;
}

/* The piece gets a copy of the value. */
static void add_piece(lifter *l, lift_contents *contents, lift_piece piece,
                      const lift_value *value) {
    if (contents->count == MOST_PIECES)
        lift_fail(l, "it fills a tile in too many pieces");
    if (!VEC_RESERVE(contents, contents->count + 1))
        lift_fail(l, "out of memory");
    piece.value = lift_keep(l, value);
    contents->items[contents->count++] = piece;
}

static void remove_piece(lifter *l, lift_contents *contents, size_t at) {
    if (!VEC_PUSH(&l->dropped, contents->items[at].value))
        lift_fail(l, "out of memory");
    memmove(contents->items + at, contents->items + at + 1,
            (--contents->count - at) * sizeof(lift_piece));
}

/* Keeps what lies around `box` of the piece. */
static void cut_out(lifter *l, lift_contents *tile, size_t at, const lift_box *box) {
    lift_piece rest = tile->items[at];
    for (int side = 0; side < 2; side++) {
        lift_piece before = rest, after = rest;
        rest.box.first[side] = before.box.end[side] = MAX(rest.box.first[side], box->first[side]);
        rest.box.end[side] = after.box.first[side] = MIN(rest.box.end[side], box->end[side]);
        if (before.box.first[side] < before.box.end[side])
            add_piece(l, tile, before, rest.value);
        if (after.box.first[side] < after.box.end[side])
            add_piece(l, tile, after, rest.value);
    }
    remove_piece(l, tile, at);
}

void lift_erase_tile(lifter *l, lift_contents *tile, const lift_access *access) {
    lift_box box = box_of(access);
    for (size_t at = tile->count; at-- > 0;)
        if (overlap(&tile->items[at].box, &box))
            cut_out(l, tile, at, &box);
}

void lift_write_tile(lifter *l, lift_contents *tile, const lift_access *access,
                     const lift_value *value) {
    if (access->dims[0].step != 1 && access->dims[0].count > 1)
        lift_fail(l, "it writes partitions that are not neighbours");
    if (access->rank > 2 || (access->rank == 2 && access->dims[1].step != 1)) {
        int64_t count = access->dims[1].count;
        bir_dim run = {.step = 1, .count = lift_size_of(value, LIFT_COLUMNS) / count};
        for (int64_t step = 0; step < count; step++) {
            lift_access slab = slab_of(access, step);
            const lift_value *part = lift_view(l, value, LIFT_COLUMNS, step * run.count, &run, 1);
            if (!part || count > MOST_RUNS)
                lift_fail(l, "it fills a tile in too many pieces");
            lift_write_tile(l, tile, &slab, part);
        }
        return;
    }
    lift_erase_tile(l, tile, access);
    add_piece(l, tile, (lift_piece){.origin = {access->row, access->column}, .box = box_of(access)},
              value);
}

/* Joins the set at `at` with one of the `reach` sets before it, in that one's place. */
static bool join_back(lifter *l, lift_contents *tensor, size_t *at, size_t reach) {
    const lift_value *set = tensor->items[*at].value;
    for (size_t other = *at; other-- > 0 && reach-- > 0;) {
        lift_value **earlier = &tensor->items[other].value;
        const lift_value *both = lift_join(l, *earlier, set, set->term->reductions - 1);
        if (!both)
            continue;
        lift_value *kept = lift_keep(l, both);
        free(*earlier);
        *earlier = kept;
        remove_piece(l, tensor, *at);
        *at = other;
        return true;
    }
    return false;
}

void lift_add_store(lifter *l, lift_contents *tensor, const lift_value *set) {
    if (tensor->count == MOST_SETS)
        lift_fail(l, "the tiles that it stores have no one formula");
    add_piece(l, tensor, (lift_piece){0}, set);
    for (size_t at = tensor->count - 1; join_back(l, tensor, &at, LATEST_SETS);)
        continue;
}

void lift_settle_stores(lifter *l, lift_contents *tensor) {
    for (size_t at = 1; at < tensor->count;) {
        lift_forget(l);
        if (!join_back(l, tensor, &at, SIZE_MAX))
            at++;
    }
}

void lift_clear(lift_contents *contents) {
    VEC_FOREACH (piece, contents)
        free(piece->value);
    VEC_FREE(contents);
}

/* What can be chosen, in a form that searches can compare and store cheaply.
 *
 * Everything is interned, so equal things have equal numbers:
 *
 *     symbol   the JSON text of a plan id or of a point's name
 *     point    [name, id, id, ...]   a decision and the plans on offer there
 *     design   [id, id, ...]         one id a depth; also a prefix of one
 *     shape    [point, point, ...]   the points that a design met
 *
 * A tree is known only as far as children have reported it. A flat space (flat.h) has one shape,
 * known from the start. Running out of memory sets `failed` and gives number 0, which always
 * exists. */
#ifndef TRNTUNE_TUNE_SPACE_SPACE_H
#define TRNTUNE_TUNE_SPACE_SPACE_H

#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"

#define TUNE_NONE UINT32_MAX
#define TUNE_NO_POINT 0 /* a placeholder, which no child offers */

typedef struct tune_ids {
    const uint32_t *items;
    size_t count;
} tune_ids;

typedef VEC(uint32_t) tune_id_list;
#define TUNE_IDS(list) ((tune_ids){(list)->items, (list)->count})

typedef struct tune_point {
    uint32_t name;
    tune_ids plans;
} tune_point;

typedef struct tune_space {
    intern_table symbols, points, designs, shapes;
    VEC(double) numbers; /* by symbol; NaN if it spells no number */
    struct tune_flat *flat;
    void (*free_flat)(struct tune_flat *flat);
    bool is_listed;
    tune_id_list listed; /* every design */
    bool failed;
} tune_space;

bool tune_space_init(tune_space *space, trn_error *error);
void tune_space_free(tune_space *space);

uint32_t tune_space_add_symbol(tune_space *space, const json_t *id);

/* Text that a person typed: a number if it spells one in the usual way, else a string. */
uint32_t tune_space_add_word(tune_space *space, const char *word);
uint32_t tune_space_add_point(tune_space *space, uint32_t name, tune_ids plans);
uint32_t tune_space_add_design(tune_space *space, tune_ids ids);
uint32_t tune_space_add_shape(tune_space *space, tune_ids points);

/* From a list of ids, and from a list of {"name", "ids"}. */
uint32_t tune_space_add_json_design(tune_space *space, const json_t *design);
uint32_t tune_space_add_json_shape(tune_space *space, const json_t *points);

/* TUNE_NONE if it was never added. */
uint32_t tune_space_find_design(const tune_space *space, tune_ids ids);

static inline const char *tune_space_symbol(const tune_space *space, uint32_t symbol) {
    return intern_bytes(&space->symbols, symbol);
}

static inline tune_ids tune_interned_ids(const intern_table *table, uint32_t number) {
    return (tune_ids){intern_bytes(table, number), intern_size(table, number) / sizeof(uint32_t)};
}

static inline tune_ids tune_space_design(const tune_space *space, uint32_t design) {
    return tune_interned_ids(&space->designs, design);
}

static inline tune_ids tune_space_shape(const tune_space *space, uint32_t shape) {
    return tune_interned_ids(&space->shapes, shape);
}

static inline tune_point tune_space_point(const tune_space *space, uint32_t point) {
    tune_ids all = tune_interned_ids(&space->points, point);
    return (tune_point){all.items[0], {all.items + 1, all.count - 1}};
}

/* The position of `id`, or TUNE_NONE. */
uint32_t tune_ids_find(tune_ids ids, uint32_t id);

/* Replaces what `list` holds. */
void tune_space_copy_ids(tune_space *space, tune_id_list *list, tune_ids ids);

/* The product of the numbers of plans along one shape. */
double tune_space_estimate(const tune_space *space, uint32_t shape);

/* Appends a JSON list; a JSON object from point names to ids; a symbol with no JSON quotes. */
void tune_space_write_design(const tune_space *space, tune_ids design, buffer *out);
void tune_space_write_named(const tune_space *space, tune_ids design, uint32_t shape, buffer *out);
void tune_space_write_word(const tune_space *space, uint32_t symbol, buffer *out);

/* The shape as a list of {"name", "ids"}. */
void tune_space_write_shape(const tune_space *space, uint32_t shape, buffer *out);

#endif

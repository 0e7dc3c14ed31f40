/*   XLA      {devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate}   {devices=[2]1,0} {replicated}
 *   Shardy   <@mesh, [{"a", "b"}, {?}]>    on the mesh    <["a"=2, "b"=2], device_ids=[3,2,1,0]> */
#include "graph/hlo/sharding.h"

#include "base/numeric.h"
#include "graph/hlo/ranks.h"

#include <ctype.h>
#include <string.h>

static const hlo_sharding opaque = {.kind = HLO_OPAQUE};

static bool takes(const char **at, const char *text) {
    *at += strspn(*at, " \t\r\n");
    bool is_next = strncmp(*at, text, strlen(text)) == 0;
    *at += is_next ? strlen(text) : 0;
    return is_next;
}

/* 1,2,3 */
static hlo_numbers numbers(graph_context *context, const char **at) {
    hlo_numbers list = {0};
    for (char *end; takes(at, "") && isdigit((unsigned char)**at); takes(at, ",")) {
        hlo_numbers_add(context, &list, strtoll(*at, &end, 10));
        *at = end;
    }
    return list;
}

/* 0 if it is beyond all reason. */
static int64_t product_of(hlo_numbers sizes) {
    int64_t product = 1;
    for (size_t i = 0; i < sizes.count && product; i++)
        product = sizes.at[i] > HLO_MOST_DEVICES / product ? 0 : product * sizes.at[i];
    return product;
}

/* Place i of `order` names a device, and `numbers` has the block of that place. */
static hlo_sharding tiled(graph_context *context, graph_dims tiles, hlo_numbers order,
                          const int64_t *numbers) {
    int64_t *blocks = GRAPH_NEW(context, int64_t, order.count), most = 0;
    bool *is_named = GRAPH_NEW(context, bool, order.count);
    for (size_t i = 0; i < order.count; i++) {
        if ((size_t)order.at[i] >= order.count || is_named[order.at[i]])
            return opaque;
        is_named[order.at[i]] = true;
        most = MAX(most, blocks[order.at[i]] = numbers[i]);
    }
    return (hlo_sharding){most ? HLO_TILED : HLO_REPLICATED, {tiles, blocks}, (int64_t)order.count};
}

/* After "{devices=[". */
static hlo_sharding of_devices(graph_context *context, const char **at) {
    hlo_numbers sizes = numbers(context, at), order = {0};
    takes(at, "]");
    if (takes(at, "<=[")) {
        hlo_numbers shape = numbers(context, at), permutation = {0};
        if (takes(at, "]T("))
            permutation = numbers(context, at);
        takes(at, permutation.count ? ")" : "]");
        order = hlo_transposed_iota(context, shape, permutation);
    } else {
        order = numbers(context, at);
    }
    bool has_copies = takes(at, "last_tile_dim_replicate");
    if (takes(at, "last_tile_dims") || order.count == 0 || sizes.count == 0 ||
        product_of(sizes) != (int64_t)order.count || sizes.count - has_copies > GRAPH_MAX_RANK)
        return opaque;
    graph_dims tiles = {.count = (int)(sizes.count - has_copies)};
    memcpy(tiles.at, sizes.at, (size_t)tiles.count * sizeof *tiles.at);
    int64_t *blocks = GRAPH_NEW(context, int64_t, order.count);
    for (size_t i = 0; i < order.count; i++)
        blocks[i] = (int64_t)i / (has_copies ? sizes.at[tiles.count] : 1);
    return tiled(context, tiles, order, blocks);
}

typedef struct mesh {
    const char **names; /* each runs to its closing quote */
    size_t count;
    hlo_numbers sizes, order;
} mesh;

/* After "<[". */
static mesh mesh_at(graph_context *context, const char *at) {
    mesh found = {0};
    while (takes(&at, "\"")) {
        const char *name = at;
        at += strcspn(at, "\"");
        hlo_numbers size = takes(&at, "\"=") ? numbers(context, &at) : (hlo_numbers){0};
        hlo_numbers_add(context, &found.sizes, size.count ? size.at[0] : 0);
        GRAPH_PUSH(context, found.names, found.count, name);
    }
    if (takes(&at, "],") && takes(&at, "device_ids=["))
        found.order = numbers(context, &at);
    else if (product_of(found.sizes))
        found.order = hlo_transposed_iota(context, found.sizes, (hlo_numbers){0});
    return found;
}

/* The largest. `*count` is the number of those that have axes. */
static mesh main_mesh(const hlo_module *module, size_t *count) {
    mesh largest = {0};
    *count = 0;
    for (size_t i = 0; i < module->mesh_count; i++) {
        for (const char *at = module->meshes[i]; (at = strstr(at, "<[\"")); at++) {
            mesh found = mesh_at(module->context, at + 2);
            largest = found.order.count > largest.order.count ? found : largest;
            ++*count;
        }
    }
    return largest;
}

int64_t hlo_mesh_size(const hlo_module *module) {
    return (int64_t)MAX(main_mesh(module, &(size_t){0}).order.count, 1);
}

/* Splits each place's block further along the axis that is named at `*at`. Returns its size, or 0.
 */
static int64_t split_along(const mesh *grid, const char **at, int64_t *blocks) {
    size_t length = strcspn(*at, "\"") + 1, axis = 0;
    while (axis < grid->count && strncmp(grid->names[axis], *at, length) != 0)
        axis++;
    *at += length - 1;
    if (axis == grid->count || !takes(at, "\"") || **at == ':') /* a part of an axis */
        return 0;
    int64_t size = grid->sizes.at[axis];
    int64_t step = product_of((hlo_numbers){grid->sizes.at + axis + 1, grid->count - axis - 1});
    for (size_t place = 0; step && size && place < grid->order.count; place++)
        blocks[place] = blocks[place] * size + (int64_t)place / step % size;
    return size;
}

/* After "<@". A dimension that is left open is not split further. */
static hlo_sharding on_mesh(const hlo_module *module, const char **at) {
    size_t meshes;
    mesh grid = main_mesh(module, &meshes);
    bool is_sound = meshes == 1 && product_of(grid.sizes) == (int64_t)grid.order.count;
    int64_t *blocks = GRAPH_NEW(module->context, int64_t, grid.order.count + 1), total = 1;
    graph_dims tiles = {0};
    bool is_open = false;
    *at += strcspn(*at, "[");
    for (takes(at, "["); takes(at, "{"); *at += strcspn(*at, "{]")) {
        if (tiles.count == GRAPH_MAX_RANK)
            return opaque;
        int64_t *count = &tiles.at[tiles.count++];
        for (*count = 1; takes(at, "\""); takes(at, ",")) {
            int64_t size = is_sound ? split_along(&grid, at, blocks) : 0;
            if (size == 0 || (total *= size) > (int64_t)grid.order.count)
                return opaque;
            *count *= size;
        }
        is_open |= takes(at, "?");
    }
    if (takes(at, "],") && takes(at, "unreduced"))
        return opaque;
    if (total == 1)
        return (hlo_sharding){.kind = is_open ? HLO_OPEN : HLO_REPLICATED};
    return tiled(module->context, tiles, grid.order, blocks);
}

hlo_shardings hlo_parse_shardings(const hlo_module *module, const char *text) {
    graph_context *context = module->context;
    hlo_shardings all = {0};
    for (const char *at = text; at && *(at += strcspn(at, "{<"));) {
        if (takes(&at, "{devices=["))
            GRAPH_PUSH(context, all.at, all.count, of_devices(context, &at));
        else if (takes(&at, "<@"))
            GRAPH_PUSH(context, all.at, all.count, on_mesh(module, &at));
        else if (takes(&at, "<mesh<"))
            GRAPH_PUSH(context, all.at, all.count, opaque);
        else if (takes(&at, "{replicated"))
            GRAPH_PUSH(context, all.at, all.count, {.kind = HLO_REPLICATED});
        else if (takes(&at, "{manual") || takes(&at, "{maximal") || takes(&at, "{unknown"))
            GRAPH_PUSH(context, all.at, all.count, {.kind = HLO_OPEN});
        else
            at++;
    }
    return all;
}

hlo_shardings hlo_in_signature(const hlo_module *module, const hlo_computation *function,
                               hlo_side side, size_t number) {
    const hlo_signature *all = &function->signature;
    return hlo_parse_shardings(module,
                               number < all->counts[side] ? all->shardings[side][number] : NULL);
}

hlo_shardings hlo_all_in_signature(const hlo_module *module, const hlo_computation *function) {
    hlo_shardings all = {0};
    for (hlo_side side = HLO_ARGUMENTS; side <= HLO_RESULTS; side++) {
        for (size_t i = 0; i < function->signature.counts[side]; i++) {
            hlo_shardings own = hlo_in_signature(module, function, side, i);
            if (own.count)
                GRAPH_PUSH(module->context, all.at, all.count, *own.at);
        }
    }
    return all;
}

bool hlo_same_sharding(const hlo_sharding *a, const hlo_sharding *b) {
    if (a->kind != HLO_TILED || b->kind != HLO_TILED)
        return a->kind == b->kind && a->kind != HLO_OPAQUE;
    return a->devices == b->devices && a->tiling.tiles.count == b->tiling.tiles.count &&
           memcmp(a->tiling.tiles.at, b->tiling.tiles.at, sizeof a->tiling.tiles.at) == 0 &&
           memcmp(a->tiling.blocks, b->tiling.blocks, (size_t)a->devices * sizeof(int64_t)) == 0;
}

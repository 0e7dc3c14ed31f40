/* Replica groups, from an iota or a mesh. */
#include "graph/hlo/ranks.h"

enum { MOST_RANKS = 1 << 16 };

static void require(graph_context *context, bool is_valid) {
    if (!is_valid)
        graph_fail(context, "the replica groups are not valid, or have over %d ranks", MOST_RANKS);
}

void hlo_numbers_add(graph_context *context, hlo_numbers *numbers, int64_t number) {
    require(context, numbers->count < 2 * (size_t)MOST_RANKS);
    GRAPH_PUSH(context, numbers->at, numbers->count, number);
}

/* Of the dimensions from `first` on. */
static int64_t product_of(graph_context *context, hlo_numbers sizes, size_t first) {
    int64_t product = 1;
    require(context, sizes.count <= 4 * (size_t)GRAPH_MAX_RANK);
    for (size_t i = first; i < sizes.count; i++) {
        require(context, sizes.at[i] > 0 && sizes.at[i] <= MOST_RANKS / product);
        product *= sizes.at[i];
    }
    return product;
}

/* Each of `places`, and then `count` - 1 more that are `step` apart. */
static hlo_numbers stepped(graph_context *context, hlo_numbers places, int64_t count,
                           int64_t step) {
    hlo_numbers more = {0};
    for (size_t i = 0; i < places.count; i++)
        for (int64_t j = 0; j < count; j++)
            hlo_numbers_add(context, &more, places.at[i] + j * step);
    return more;
}

hlo_numbers hlo_transposed_iota(graph_context *context, hlo_numbers sizes, hlo_numbers order) {
    hlo_numbers places = {0};
    hlo_numbers_add(context, &places, 0);
    product_of(context, sizes, 0);
    require(context, order.count == 0 || order.count == sizes.count);
    for (size_t i = 0; i < sizes.count; i++) {
        size_t dimension = order.count ? (size_t)order.at[i] : i;
        require(context, dimension < sizes.count);
        places = stepped(context, places, sizes.at[dimension],
                         product_of(context, sizes, dimension + 1));
    }
    return places;
}

void hlo_add_groups(graph_context *context, hlo_instruction *to, hlo_numbers ranks, int64_t size) {
    if (ranks.count == 0)
        return;
    require(context, size > 0 && ranks.count % (size_t)size == 0);
    for (size_t i = 0; i < ranks.count; i++) {
        if (ranks.at[i] >= 0)
            hlo_add(context, to, "ranks", ranks.at[i]);
        if ((i + 1) % (size_t)size == 0)
            hlo_add(context, to, "ranks", -1);
    }
}

void hlo_add_mesh_groups(graph_context *context, hlo_instruction *to, const hlo_mesh *mesh) {
    int64_t total = product_of(context, mesh->sizes, 0);
    require(context, mesh->devices.count == 0 || mesh->devices.count == (size_t)total);
    hlo_numbers offsets = {0}, ranks = {0};
    hlo_numbers_add(context, &offsets, 0);
    for (size_t i = 0; i + 2 < mesh->used.count; i += 3) {
        size_t axis = (size_t)mesh->used.at[i];
        require(context, axis < mesh->sizes.count);
        int64_t before = mesh->used.at[i + 1], extent = mesh->sizes.at[axis];
        int64_t size = mesh->used.at[i + 2] ? mesh->used.at[i + 2] : extent;
        require(context, before > 0 && size > 0 && size <= extent / before);
        offsets =
            stepped(context, offsets, size, product_of(context, mesh->sizes, axis) / before / size);
    }
    bool *is_taken = GRAPH_NEW(context, bool, (size_t)total);
    for (int64_t first = 0; first < total; first++) {
        for (size_t i = 0, count = is_taken[first] ? 0 : offsets.count; i < count; i++) {
            int64_t place = first + offsets.at[i];
            require(context, place < total && !is_taken[place]);
            is_taken[place] = true;
            hlo_numbers_add(context, &ranks, mesh->devices.count ? mesh->devices.at[place] : place);
        }
    }
    hlo_add_groups(context, to, ranks, (int64_t)offsets.count);
}

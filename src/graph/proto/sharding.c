#include "graph/proto/sharding.h"

#include <inttypes.h>

static void add_numbers(buffer *text, const char *open, const int64_t *numbers, size_t count,
                        const char *close) {
    for (size_t i = 0; i < count; i++)
        buffer_format(text, "%s%" PRId64 "%s", i ? "," : open, numbers[i],
                      i + 1 < count ? "" : close);
}

static void add_array(buffer *text, const Hlopb__ArraySharding *from) {
    if (from->type != HLOPB__ARRAY_SHARDING__KIND__OTHER) {
        bool is_replicated = from->type == HLOPB__ARRAY_SHARDING__KIND__REPLICATED;
        buffer_add(text, is_replicated ? "{replicated}" : "{unknown}");
        return;
    }
    add_numbers(text, "{devices=[", from->tile_assignment_dimensions,
                from->n_tile_assignment_dimensions, "]");
    add_numbers(text, "", from->tile_assignment_devices, from->n_tile_assignment_devices, "");
    add_numbers(text, "<=[", from->iota_reshape_dims, from->n_iota_reshape_dims, "]");
    add_numbers(text, "T(", from->iota_transpose_perm, from->n_iota_transpose_perm, ")");
    buffer_add(text, from->replicate_on_last_tile_dim ? " last_tile_dim_replicate}"
                     : from->n_last_tile_dims         ? " last_tile_dims}"
                                                      : "}");
}

void proto_read_sharding(graph_context *context, const Hlopb__Sharding *from, hlo_instruction *to) {
    if (!from)
        return;
    buffer *text = &context->work;
    buffer_clear(text);
    for (size_t i = 0; i < from->n_tuple_shardings; i++)
        add_array(text, from->tuple_shardings[i]);
    if (from->n_tuple_shardings == 0)
        add_array(text, &(Hlopb__ArraySharding){
                            .type = from->type,
                            .n_tile_assignment_dimensions = from->n_tile_assignment_dimensions,
                            .tile_assignment_dimensions = from->tile_assignment_dimensions,
                            .n_tile_assignment_devices = from->n_tile_assignment_devices,
                            .tile_assignment_devices = from->tile_assignment_devices,
                            .replicate_on_last_tile_dim = from->replicate_on_last_tile_dim,
                            .n_last_tile_dims = from->n_last_tile_dims,
                            .n_iota_reshape_dims = from->n_iota_reshape_dims,
                            .iota_reshape_dims = from->iota_reshape_dims,
                            .n_iota_transpose_perm = from->n_iota_transpose_perm,
                            .iota_transpose_perm = from->iota_transpose_perm});
    graph_checked(context, text->failed ? NULL : context);
    hlo_set_text(context, to, "sharding", GRAPH_FORMAT(context, "%s", buffer_text(text)));
}

void proto_read_frontend_attributes(hlo_module *module, const Hlopb__FrontendAttributes *from,
                                    hlo_instruction *to) {
    for (size_t i = 0; from && i < from->n_map; i++)
        hlo_set_frontend_attribute(module, to, from->map[i]->key, from->map[i]->value);
}

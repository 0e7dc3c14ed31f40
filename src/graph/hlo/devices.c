#include "graph/hlo/devices.h"

#include "base/numeric.h"
#include "graph/hlo/manual.h"

#include <string.h>

static int64_t devices_in(hlo_shardings all) {
    int64_t most = 1;
    for (size_t i = 0; i < all.count; i++)
        most = MAX(most, all.at[i].kind == HLO_OPAQUE ? 2 : all.at[i].devices);
    return most;
}

/* HLO from before the partitioner tells their number only in its shardings. */
static int64_t count_partitions(const hlo_module *module) {
    int64_t stated = MAX(module->partition_count, hlo_mesh_size(module)), most = stated;
    for (uint32_t c = 0; stated == 1 && c < module->computation_count; c++) {
        const hlo_computation *computation = module->computations[c];
        int64_t devices = devices_in(hlo_all_in_signature(module, computation));
        most = MAX(most, devices);
        for (uint32_t i = 0; i < computation->count; i++) {
            const hlo_attribute *own = hlo_find(computation->instructions[i], "sharding");
            devices = devices_in(hlo_parse_shardings(module, own ? own->text : NULL));
            most = MAX(most, devices);
        }
    }
    return most;
}

static double elements_of(const hlo_shape *shape) {
    shape = shape->kind == HLO_TUPLE && shape->count ? shape->elements : shape;
    double elements = 1;
    for (int d = 0; d < shape->array.rank; d++)
        elements *= (double)MAX(shape->array.dims[d], 1);
    return elements;
}

/* Without groups, the shapes may still tell. */
static int64_t ranks_of(const hlo_computation *computation, const hlo_instruction *collective) {
    const hlo_attribute *ranks = hlo_find(collective, "ranks");
    int64_t count = 1;
    for (size_t i = 0; ranks && i < ranks->count; i++)
        count = MAX(count, MIN(ranks->values[i], HLO_MOST_DEVICES) + 1);
    bool gathers = strcmp(collective->opcode, "all-gather") == 0;
    if (ranks || !collective->operand_count ||
        (!gathers && strcmp(collective->opcode, "reduce-scatter") != 0))
        return count;
    double ratio = elements_of(&collective->shape) /
                   elements_of(&computation->instructions[collective->operands[0]]->shape);
    return (int64_t)MIN((gathers ? ratio : 1 / ratio) + 0.5, HLO_MOST_DEVICES + 1);
}

static void count_devices(hlo_module *module) {
    module->partition_count = count_partitions(module);
    if (module->partition_count > 1 && module->replica_count > 1)
        graph_fail(module->context, "replicas of a partitioned program are not supported; "
                                    "make the replicas an axis of the mesh");
    module->devices = MAX(module->partition_count, module->replica_count);
    for (uint32_t c = 0; c < module->computation_count; c++) {
        const hlo_computation *computation = module->computations[c];
        for (uint32_t i = 0; i < computation->count; i++)
            module->devices =
                MAX(module->devices, ranks_of(computation, computation->instructions[i]));
    }
    if (module->devices > HLO_MOST_DEVICES)
        graph_fail(module->context, "the graph is for more than %d devices", HLO_MOST_DEVICES);
}

/* The partitioner numbers the parameters, and leaves the user's names in their metadata. */
static void restore_names(const hlo_computation *entry) {
    for (uint32_t i = 0; i < entry->count; i++) {
        graph_origin *origin = &entry->instructions[i]->origin;
        if (strcmp(entry->instructions[i]->opcode, "parameter") == 0 && origin->op_name &&
            *origin->op_name)
            origin->name = origin->op_name;
    }
}

bool hlo_settle_devices(hlo_module *module, hlo_shardings *ends) {
    *ends = (hlo_shardings){0};
    count_devices(module);
    if (module->partition_count == 1 || !module->entry || !module->entry->count)
        return true;
    if (!strstr(module->entry->name, "_spmd")) /* as the partitioner names what it has made */
        return hlo_localize(module, ends);
    restore_names(module->entry);
    *ends = hlo_declared_ends(module);
    return true;
}

static graph_sharding kept(const hlo_module *module, const hlo_sharding *sharding, graph *g,
                           graph_id id) {
    int64_t *blocks = ARENA_NEW(g->memory, int64_t, (size_t)g->devices);
    graph_sharding copy = {.tiles.count = g->nodes[id].shape.rank, .blocks = blocks};
    bool is_tiled = sharding && sharding->kind == HLO_TILED;
    if (!blocks || (is_tiled && (sharding->devices != g->devices ||
                                 sharding->tiling.tiles.count != copy.tiles.count))) {
        graph_free(g);
        graph_checked(module->context, blocks);
        graph_fail(module->context, "a sharding does not suit its array or the number of devices");
    }
    for (int d = 0; d < copy.tiles.count; d++)
        copy.tiles.at[d] = is_tiled ? sharding->tiling.tiles.at[d] : 1;
    if (is_tiled)
        memcpy(blocks, sharding->tiling.blocks, (size_t)g->devices * sizeof *blocks);
    return copy;
}

void hlo_mark_devices(const hlo_module *module, hlo_shardings ends, graph *g) {
    g->devices = module->devices;
    uint32_t declared = g->parameter_count - g->elided_constant_count;
    if (ends.count != declared + g->output_count)
        return;
    graph_sharding *all =
        ARENA_NEW(g->memory, graph_sharding, g->parameter_count + g->output_count);
    if (!all)
        graph_free(g);
    graph_checked(module->context, all);
    for (graph_id id = 0; id < g->parameter_count; id++)
        all[id] = kept(module, id < declared ? &ends.at[id] : NULL, g, id);
    for (uint32_t i = 0; i < g->output_count; i++)
        all[g->parameter_count + i] = kept(module, &ends.at[declared + i], g, g->outputs[i]);
    g->shardings = all;
}

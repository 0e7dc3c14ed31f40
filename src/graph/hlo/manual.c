/* A value has a sharding for each array in it. Inside a shard_map an array is just what the device
 * holds, and so is treated like one that is replicated. */
#include "graph/hlo/manual.h"

#include "base/numeric.h"

#include <string.h>

typedef enum role { COMPUTES, PARAMETER, PASSES, PICKS, ENTERS, LEAVES, MAPS } role;

static role role_of(const hlo_instruction *instruction) {
    static const struct {
        const char *name;
        role role;
    } roles[] = {
        {"parameter", PARAMETER},
        {"tuple", PASSES},
        {"copy", PASSES},
        {"Sharding", PASSES},
        {"xla.sdy.FuncResultSharding", PASSES},
        {"get-tuple-element", PICKS},
        {"SPMDFullToShardShape", ENTERS},
        {"xla.sdy.GlobalToLocalShape", ENTERS},
        {"SPMDShardToFullShape", LEAVES},
        {"xla.sdy.LocalToGlobalShape", LEAVES},
        {"manual-computation", MAPS},
    };
    const hlo_attribute *target = hlo_find(instruction, "custom_call_target");
    const char *name = target && target->text ? target->text : instruction->opcode;
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (strcmp(roles[i].name, name) == 0)
            return roles[i].role;
    return COMPUTES;
}

static int64_t integer_of(const hlo_instruction *instruction, const char *name) {
    const hlo_attribute *found = hlo_find(instruction, name);
    return found && found->count ? found->values[0] : 0;
}

static hlo_shardings stated(const hlo_module *module, const hlo_instruction *instruction,
                            const char *name) {
    const hlo_attribute *found = hlo_find(instruction, name);
    return hlo_parse_shardings(module, found ? found->text : NULL);
}

static hlo_shardings own_shardings(const hlo_module *module, const hlo_instruction *instruction) {
    hlo_shardings own = stated(module, instruction, "sdy.sharding");
    own = own.count ? own : stated(module, instruction, "sharding");
    if (own.count || role_of(instruction) != PARAMETER)
        return own;
    return hlo_in_signature(module, module->entry, HLO_ARGUMENTS,
                            (size_t)integer_of(instruction, "parameter"));
}

static size_t arrays_in(const hlo_shape *shape) {
    size_t count = shape->kind != HLO_TUPLE;
    for (uint32_t i = 0; shape->kind == HLO_TUPLE && i < shape->count; i++)
        count += arrays_in(&shape->elements[i]);
    return count;
}

static void append(graph_context *context, hlo_shardings *to, hlo_shardings more) {
    for (size_t i = 0; i < more.count; i++)
        GRAPH_PUSH(context, to->at, to->count, more.at[i]);
}

static hlo_shardings replicated(graph_context *context, const hlo_shape *shape) {
    size_t count = arrays_in(shape);
    return (hlo_shardings){GRAPH_NEW(context, hlo_sharding, count + 1), count};
}

static bool none_is_split(hlo_shardings all) {
    for (size_t i = 0; i < all.count; i++)
        if (all.at[i].kind == HLO_TILED || all.at[i].kind == HLO_OPAQUE)
            return false;
    return true;
}

/* A single sharding may stand for all of a tuple. */
static bool satisfy(hlo_shardings given, hlo_shardings wanted) {
    if (wanted.count > 1 && wanted.count != given.count)
        return false;
    for (size_t i = 0; wanted.count && i < given.count; i++) {
        const hlo_sharding *one = &wanted.at[i % wanted.count];
        if (one->kind != HLO_OPEN && !hlo_same_sharding(one, &given.at[i]))
            return false;
    }
    return true;
}

/* Takes a sharding from `*next` for each array. False if one does not divide its array. */
static bool shrink(graph_context *context, hlo_shape *shape, const hlo_sharding **next) {
    bool divides = true;
    if (shape->kind == HLO_TUPLE) {
        if (shape->count)
            shape->elements = GRAPH_COPY(context, shape->elements, shape->count * sizeof *shape);
        for (uint32_t i = 0; i < shape->count; i++)
            divides &= shrink(context, &shape->elements[i], next);
        return divides;
    }
    const hlo_sharding *own = (*next)++;
    if (own->kind != HLO_TILED)
        return own->kind != HLO_OPAQUE;
    for (int d = 0; d < own->tiling.tiles.count; d++) {
        divides &= shape->array.dims[d] % own->tiling.tiles.at[d] == 0;
        shape->array.dims[d] /= own->tiling.tiles.at[d];
    }
    return divides && own->tiling.tiles.count == shape->array.rank;
}

typedef struct walk {
    hlo_module *module;
    hlo_shardings *values; /* by instruction */
    hlo_shape *shapes;     /* of one device's blocks */
} walk;

/* A parameter that has no sharding takes the first that is asked of it. */
static void settle_parameters(const walk *w) {
    const hlo_computation *entry = w->module->entry;
    for (uint32_t i = 0; i < entry->count; i++) {
        const hlo_instruction *user = entry->instructions[i];
        role kind = role_of(user);
        hlo_shardings asked = kind == ENTERS || kind == MAPS
                                  ? stated(w->module, user, "in_shardings")
                                  : own_shardings(w->module, user);
        if (kind == PARAMETER && asked.count && asked.at->kind != HLO_OPEN)
            w->values[i] = asked;
        for (uint32_t j = 0; kind != COMPUTES && j < MIN(user->operand_count, asked.count); j++) {
            const hlo_instruction *operand = entry->instructions[user->operands[j]];
            if (role_of(operand) == PARAMETER && operand->shape.kind == HLO_ARRAY &&
                !w->values[user->operands[j]].count && asked.at[j].kind != HLO_OPEN)
                w->values[user->operands[j]] = (hlo_shardings){&asked.at[j], 1};
        }
    }
}

static hlo_shardings element_of(const walk *w, const hlo_instruction *pick, hlo_shardings all) {
    int64_t index = integer_of(pick, "index");
    const hlo_shape *tuple = pick->operand_count == 1 ? &w->shapes[pick->operands[0]] : NULL;
    if (!tuple || tuple->kind != HLO_TUPLE || index < 0 || index >= tuple->count)
        return (hlo_shardings){0};
    for (int64_t i = 0; i < index; i++)
        all.at += arrays_in(&tuple->elements[i]);
    return (hlo_shardings){all.at, arrays_in(&tuple->elements[index])};
}

static bool same_dims(const hlo_shape *a, const hlo_shape *b) {
    return a->array.rank == b->array.rank &&
           memcmp(a->array.dims, b->array.dims, (size_t)a->array.rank * sizeof(int64_t)) == 0;
}

static const hlo_shape *nth(const hlo_shape *shape, uint32_t index) {
    return shape->kind == HLO_TUPLE && index < shape->count ? &shape->elements[index] : shape;
}

/* The two sides of a shard_map's edge differ if it leaves some axes of the mesh to the compiler. */
static bool edges_agree(const walk *w, uint32_t index) {
    const hlo_instruction *map = w->module->entry->instructions[index];
    const hlo_computation *body = role_of(map) == MAPS && map->callee_count ? *map->callees : NULL;
    bool agree = !body || body->count > 0;
    for (uint32_t i = 0; agree && i < map->operand_count; i++) {
        const hlo_shape *inner =
            body ? &body->instructions[MIN(i, body->count - 1)]->shape : nth(&w->shapes[index], i);
        agree = same_dims(&w->shapes[map->operands[i]], inner);
    }
    for (uint32_t i = 0; agree && body && i < MAX(map->shape.count, 1); i++)
        agree =
            same_dims(nth(&w->shapes[index], i), nth(&body->instructions[body->root]->shape, i));
    return agree;
}

static bool follow(const walk *w, uint32_t index) {
    graph_context *context = w->module->context;
    const hlo_instruction *instruction = w->module->entry->instructions[index];
    role kind = role_of(instruction);
    hlo_shardings given = {0}, own = own_shardings(w->module, instruction);
    hlo_shardings *value = &w->values[index], out = stated(w->module, instruction, "out_shardings");
    if (instruction->operand_count == 1)
        given = w->values[instruction->operands[0]];
    for (uint32_t i = 0; instruction->operand_count > 1 && i < instruction->operand_count; i++)
        append(context, &given, w->values[instruction->operands[i]]);
    if (kind == PASSES)
        *value = given;
    else if (kind == PICKS)
        *value = element_of(w, instruction, given);
    else if (kind == LEAVES || kind == MAPS)
        *value = out.count ? out : own;
    else if (!value->count)
        *value = replicated(context, &instruction->shape);
    const hlo_sharding *next = value->at;
    w->shapes[index] = instruction->shape;
    return value->count == arrays_in(&instruction->shape) &&
           shrink(context, &w->shapes[index], &next) && (out.count || satisfy(*value, own)) &&
           (kind != COMPUTES || none_is_split(given)) &&
           satisfy(given, stated(w->module, instruction, "in_shardings")) &&
           (kind < ENTERS || edges_agree(w, index));
}

static bool is_left_alone(const hlo_module *module, const hlo_computation *callee) {
    if (!none_is_split(hlo_all_in_signature(module, callee)))
        return false;
    for (uint32_t i = 0; i < callee->count; i++) {
        const hlo_instruction *instruction = callee->instructions[i];
        if (role_of(instruction) >= ENTERS ||
            !none_is_split(stated(module, instruction, "sharding")) ||
            !none_is_split(stated(module, instruction, "sdy.sharding")))
            return false;
    }
    return true;
}

/* A token is no parameter or result of the graph. */
static void append_arrays(graph_context *context, hlo_shardings *to, const hlo_shape *shape,
                          const hlo_sharding **next) {
    for (uint32_t i = 0; shape->kind == HLO_TUPLE && i < shape->count; i++)
        append_arrays(context, to, &shape->elements[i], next);
    if (shape->kind == HLO_ARRAY)
        GRAPH_PUSH(context, to->at, to->count, **next);
    *next += shape->kind != HLO_TUPLE;
}

static hlo_shardings ends_of(const hlo_module *module, const hlo_shardings *values) {
    const hlo_computation *entry = module->entry;
    uint32_t *ends = GRAPH_NEW(module->context, uint32_t, entry->count + 1), count = 0;
    for (uint32_t i = 0; i < entry->count; i++) {
        int64_t number = integer_of(entry->instructions[i], "parameter");
        if (role_of(entry->instructions[i]) == PARAMETER && number >= 0 && number < entry->count) {
            ends[number] = i;
            count++;
        }
    }
    ends[count++] = entry->root;
    hlo_shardings all = {0};
    for (uint32_t i = 0; i < count; i++) {
        const hlo_shape *shape = &entry->instructions[ends[i]]->shape;
        const hlo_sharding *next = values[ends[i]].at;
        if (values[ends[i]].count != arrays_in(shape))
            return (hlo_shardings){0};
        append_arrays(module->context, &all, shape, &next);
    }
    return all;
}

bool hlo_localize(hlo_module *module, hlo_shardings *ends) {
    hlo_computation *entry = module->entry;
    walk w = {module, GRAPH_NEW(module->context, hlo_shardings, entry->count),
              GRAPH_NEW(module->context, hlo_shape, entry->count)};
    for (uint32_t i = 0; i < module->computation_count; i++) {
        const hlo_computation *other = module->computations[i];
        if (other->instructions != entry->instructions && !is_left_alone(module, other))
            return false;
    }
    settle_parameters(&w);
    bool has_maps = false;
    for (uint32_t i = 0; i < entry->count; i++) {
        has_maps |= role_of(entry->instructions[i]) >= ENTERS;
        if (!follow(&w, i))
            return false;
    }
    hlo_shardings results = w.values[entry->root];
    for (size_t i = 0; i < results.count; i++)
        if (!satisfy((hlo_shardings){&results.at[i], 1},
                     hlo_in_signature(module, entry, HLO_RESULTS, i)))
            return false;
    for (uint32_t i = 0; i < entry->count; i++)
        entry->instructions[i]->shape = w.shapes[i];
    *ends = ends_of(module, w.values);
    if (!has_maps && none_is_split(*ends)) /* each rank's program, with nothing said of the whole */
        *ends = (hlo_shardings){0};
    return true;
}

hlo_shardings hlo_declared_ends(const hlo_module *module) {
    const hlo_computation *entry = module->entry;
    hlo_shardings *values = GRAPH_NEW(module->context, hlo_shardings, entry->count);
    for (uint32_t i = 0; i < entry->count; i++) {
        values[i] = own_shardings(module, entry->instructions[i]);
        for (size_t j = 0; j < values[i].count; j++)
            values[i].count = values[i].at[j].kind == HLO_OPAQUE ? 0 : values[i].count;
    }
    return ends_of(module, values);
}

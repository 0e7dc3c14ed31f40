/* Sorts the steps that a rule picks into groups, and ranks them. */
#include "base/hash.h"
#include "base/numeric.h"
#include "sim/findings/rule.h"
#include "sim/windows.h"

#include <ctype.h>

enum { RECENT_BITS = 10, TOO_MANY = UINT16_MAX };

/* Spares most steps the hashing of a name. */
typedef struct recent_group {
    uint32_t name, source;
    uint64_t array;
    uint16_t space, number; /* from 1 */
} recent_group;

typedef struct gatherer {
    finding_context *context;
    const finding_rule *rule;
    intern_table keys;
    recent_group recent[1 << RECENT_BITS];
} gatherer;

size_t finding_stem_length(const bir_program *program, uint32_t tensor) {
    const bir_tensor *tile = &program->tensors.items[tensor];
    const char *name = bir_string(program, tile->name);
    size_t length = intern_size(&program->strings, tile->name);
    for (size_t at = length; tile->space != BIR_DRAM;) {
        while (at > 0 && isdigit((unsigned char)name[at - 1]))
            at--;
        if (at == length || at < 2)
            break;
        at -= at > 2 && name[at - 1] == 'i' && name[at - 2] == '_';
        if (!strchr("._-#", name[at - 1]))
            break;
        length = --at;
    }
    return length;
}

/* Arrays of one name are told apart by their size and the line that made them. */
static uint64_t array_key(const bir_program *program, const bir_tensor *tensor) {
    if (tensor->space != BIR_DRAM)
        return 0;
    const bir_source *place = bir_source_at(program, tensor->source);
    uint64_t key[] = {place->file, place->line, tensor->partitions * tensor->partition_bytes};
    return hash_bytes(0, key, sizeof key);
}

/* From 0; TOO_MANY past the last number, and INTERN_NONE when memory runs out. */
static uint32_t look_up_group(gatherer *g, uint32_t source, uint32_t tensor) {
    const bir_program *program = g->context->sim->program;
    const bir_tensor *named = &program->tensors.items[tensor];
    const bir_source *place = bir_source_at(program, source);
    uint64_t key[] = {place->file, place->line, place->label, array_key(program, named),
                      hash_bytes(named->space, bir_string(program, named->name),
                                 finding_stem_length(program, tensor))};
    if (intern_count(&g->keys) == TOO_MANY)
        return MIN(intern_find(&g->keys, key, sizeof key), TOO_MANY);
    return intern_add(&g->keys, key, sizeof key);
}

static uint32_t group_number(gatherer *g, uint32_t step, uint32_t tensor) {
    if (g->rule->scope == FINDING_OVERALL)
        return 0;
    const simulation *sim = g->context->sim;
    const bir_tensor *named = &sim->program->tensors.items[tensor];
    uint32_t source = g->rule->scope == FINDING_BY_LINE ? sim_instr(sim, step)->source : 0;
    recent_group *known = &g->recent[(named->name + 61 * source) % (1U << RECENT_BITS)];
    uint64_t array = array_key(sim->program, named);
    if (known->number && known->name == named->name && known->source == source &&
        known->array == array && known->space == named->space)
        return known->number - 1;
    uint32_t number = look_up_group(g, source, tensor);
    if (number < TOO_MANY)
        *known = (recent_group){named->name, source, array, named->space, number + 1};
    return number;
}

static bool open_group(finding_context *context, uint32_t step, finding_pick pick) {
    const bir_tensor *named = &context->sim->program->tensors.items[pick.tensor];
    finding_group fresh = {
        .first_step = step,
        .shown_step = step,
        .tensor = pick.tensor,
        .first_amount = pick.amount,
        .spaces = 1U << named->space,
        .number = context->groups.count + 1,
        .tensor_bytes = (double)named->partitions * (double)named->partition_bytes,
    };
    return VEC_PUSH(&context->groups, fresh);
}

static bool gather_step(gatherer *g, uint32_t step, finding_pick pick) {
    finding_context *context = g->context;
    uint32_t number = group_number(g, step, pick.tensor);
    if (number == TOO_MANY)
        return true;
    if (number == INTERN_NONE ||
        (number == context->groups.count && !open_group(context, step, pick)))
        return false;
    finding_group *group = &context->groups.items[number];
    group->last_step = step;
    uint32_t weight = sim_weight(context->sim, step);
    group->count += weight;
    group->marks += pick.marked ? weight : 0;
    group->matmuls += context->sim->costs[step].traits & COST_MATMUL ? weight : 0;
    group->amount += (double)pick.amount * weight;
    group->is_uneven |= pick.amount != group->first_amount;
    if (!pick.blameless && sim_is_critical(context->why, step)) {
        group->shown_step = group->critical_ns ? group->shown_step : step;
        group->critical_ns += ((uint64_t)context->sim->costs[step].latency_ns + 1) * weight;
    }
    context->membership[step] = number + 1;
    return true;
}

static bool gather_steps(finding_context *context, const finding_rule *rule) {
    gatherer g = {.context = context, .rule = rule};
    context->memory = rule->prepare ? rule->prepare(context->sim) : NULL;
    bool ok = context->memory || !rule->prepare;
    for (uint32_t step = 0; ok && step < context->sim->order.count; step++) {
        finding_pick pick = {0};
        context->membership[step] = 0;
        ok = !rule->pick(context, step, &pick) || gather_step(&g, step, pick);
    }
    intern_free(&g.keys);
    free(context->memory);
    return ok;
}

/* A new price saves at most what its steps hold of the critical path. Cutting an edge of the path
 * or changing its order may save any amount. */
static bool could_save(finding_context *context, const finding_rule *rule, uint64_t least_ns) {
    uint64_t held_ns = 0;
    VEC_FOREACH (link, &context->why->path) {
        finding_pick pick = {0};
        if (rule->pick(context, link->step, &pick) && !pick.blameless &&
            (rule->change.ignored_edges || rule->change.prefetched ||
             (held_ns += link->ns) >= least_ns))
            return true;
    }
    return false;
}

static int by_promise(const void *left, const void *right) {
    const finding_group *a = left, *b = right;
    if (a->critical_ns != b->critical_ns)
        return a->critical_ns > b->critical_ns ? -1 : 1;
    if (a->marks != b->marks)
        return a->marks > b->marks ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

static bool rank(finding_context *context) {
    qsort(context->groups.items, context->groups.count, sizeof(finding_group), by_promise);
    if (context->groups.items[0].critical_ns == 0) {
        context->groups.count = 0;
        return true;
    }
    uint16_t *ranks = calloc(context->groups.count + 1, sizeof *ranks);
    if (!ranks)
        return false;
    for (size_t i = 0; i < context->groups.count; i++)
        ranks[context->groups.items[i].number] = i + 1;
    for (uint32_t step = 0; step < context->sim->order.count; step++)
        context->membership[step] = ranks[context->membership[step]];
    free(ranks);
    return true;
}

bool finding_gather(finding_context *context, const finding_rule *rule, uint64_t least_ns) {
    context->groups.count = 0;
    if (!rule->prepare && !could_save(context, rule, least_ns))
        return true;
    return gather_steps(context, rule) && (!context->groups.count || rank(context));
}

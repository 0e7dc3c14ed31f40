/* Keeps the slots sorted by address, and each ring's idle slots in the order of their release. */
#include "backend/allocate/slots.h"

#include <assert.h>
#include <string.h>

/* The caller has made room for it. */
static uint32_t add_slot(slot_map *map, slot value) {
    uint32_t id = map->unused;
    if (id)
        map->unused = map->slots.items[id].newer;
    else
        id = (uint32_t)map->slots.count++;
    map->slots.items[id] = value;
    return id;
}

bool slots_init(slot_map *map, const allocation *memory) {
    *map = (slot_map){.rings = calloc(memory->sites.count + 1, sizeof *map->rings)};
    if (!map->rings || !VEC_RESIZE(&map->slots, 1) ||
        !VEC_RESERVE(&map->slots, memory->pinned.count + 1) ||
        !VEC_RESERVE(&map->in_order, memory->pinned.count + 1))
        return false;
    VEC_FOREACH (span, &memory->pinned) {
        slot pinned = {span->begin, span->end, BIR_NONE, .range = SLOT_PINNED};
        map->in_order.items[map->in_order.count++] = add_slot(map, pinned);
    }
    return true;
}

void slots_free(slot_map *map) {
    VEC_FREE(&map->slots);
    VEC_FREE(&map->in_order);
    free(map->rings);
}

size_t slots_find(const slot_map *map, uint32_t address) {
    size_t low = 0, high = map->in_order.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slots_at(map, middle)->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void enqueue(slot_map *map, uint32_t id) {
    slot *idle = &map->slots.items[id];
    ring *owner = &map->rings[idle->site];
    idle->older = owner->newest;
    idle->newer = 0;
    *(owner->newest ? &map->slots.items[owner->newest].newer : &owner->oldest) = id;
    owner->newest = id;
}

static void dequeue(slot_map *map, const slot *idle) {
    ring *owner = &map->rings[idle->site];
    *(idle->older ? &map->slots.items[idle->older].newer : &owner->oldest) = idle->newer;
    *(idle->newer ? &map->slots.items[idle->newer].older : &owner->newest) = idle->older;
}

static void discard(slot_map *map, uint32_t id) {
    slot *idle = &map->slots.items[id];
    if (idle->site != BIR_NONE) {
        dequeue(map, idle);
        map->rings[idle->site].slot_count--;
    }
    idle->newer = map->unused;
    map->unused = id;
}

static uint32_t add_remnant(slot_map *map, uint32_t begin, uint32_t end, uint32_t last_use) {
    return add_slot(map, (slot){begin, end, BIR_NONE, SLOT_IDLE, .last_use = last_use});
}

uint32_t slots_carve(slot_map *map, byte_span span, uint32_t site) {
    assert(span.begin < span.end);
    uint32_t pieces[3];
    if (!VEC_RESERVE(&map->slots, map->slots.count + 3) ||
        !VEC_RESERVE(&map->in_order, map->in_order.count + 3))
        return 0;
    size_t first = slots_find(map, span.begin), end = first, count = 0;
    while (end < map->in_order.count && slots_at(map, end)->begin < span.end)
        end++;
    if (first < end && slots_at(map, first)->begin < span.begin)
        pieces[count++] = add_remnant(map, slots_at(map, first)->begin, span.begin,
                                      slots_at(map, first)->last_use);
    uint32_t id = add_slot(map, (slot){span.begin, span.end, site, .range = SLOT_IDLE});
    pieces[count++] = id;
    if (first < end && slots_at(map, end - 1)->end > span.end)
        pieces[count++] = add_remnant(map, span.end, slots_at(map, end - 1)->end,
                                      slots_at(map, end - 1)->last_use);

    uint32_t *order = map->in_order.items;
    for (size_t place = first; place < end; place++)
        discard(map, order[place]);
    memmove(order + first + count, order + end, (map->in_order.count - end) * sizeof *order);
    memcpy(order + first, pieces, count * sizeof *order);
    map->in_order.count = map->in_order.count + count - (end - first);
    map->rings[site].slot_count++;
    enqueue(map, id);
    return id;
}

void slots_occupy(slot_map *map, uint32_t id, uint32_t range) {
    slot *taken = &map->slots.items[id];
    assert(taken->range == SLOT_IDLE);
    dequeue(map, taken);
    taken->range = range;
    map->rings[taken->site].live_count++;
}

void slots_release(slot_map *map, uint32_t id, uint32_t last_use) {
    slot *freed = &map->slots.items[id];
    assert(freed->range != SLOT_IDLE && map->rings[freed->site].live_count > 0);
    freed->range = SLOT_IDLE;
    freed->last_use = last_use;
    map->rings[freed->site].live_count--;
    enqueue(map, id);
}

void slots_forget(slot_map *map, uint32_t time, bool only_abandoned) {
    size_t kept = 0;
    VEC_FOREACH (id, &map->in_order) {
        const slot *old = &map->slots.items[*id];
        bool is_wanted = old->site != BIR_NONE && map->rings[old->site].next_start != BIR_NONE;
        if (old->range == SLOT_IDLE && old->last_use < time && !(only_abandoned && is_wanted))
            discard(map, *id);
        else
            map->in_order.items[kept++] = *id;
    }
    map->in_order.count = kept;
}

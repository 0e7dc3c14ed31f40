/* Gives each range an address, in one sweep. A range takes the first of these that it can:
 *
 *   0. in PSUM, the banks of its stage that have been idle the longest;
 *   1. its ring's oldest idle slot, once the ring is as deep as planned;
 *   2. the bytes that have been idle the longest, of those that no busy ring is counting on;
 *   3. its ring's oldest idle slot;
 *   4. the oldest idle bytes of any ring;
 *   5. the bytes whose ranges are cheapest to spill.
 *
 * The longer bytes have been idle, the earlier the scheduler can start to fill them. Large tiles
 * fill the memory from the bottom and small ones from the top, so that small ones leave no holes.
 */
#include "backend/allocate/slots.h"
#include "backend/allocate/sweep.h"
#include "base/numeric.h"
#include "bir/describe.h"

#include <string.h>

enum { LARGE_BYTES = 4096, LONGEST_PAUSE = 64 };

#define BLOCKED UINT64_MAX
#define COUNTED_ON (UINT64_C(1) << 32)

/* Bytes that have been idle for this many instructions are as good as new. A short horizon packs
 * tiles tighter. */
typedef struct horizons {
    uint32_t large, small;
} horizons;

static const horizons attempts[] = {{2048, 1024}, {64, 64}, {0, 16}};

typedef struct outcome {
    uint64_t spill_ns;
    uint64_t missed_bytes; /* of ranges that found their ring shallower than planned */
} outcome;

typedef struct placer {
    allocation *memory;
    horizons horizon;
    slot_map map;
    range_sweep sweep;
    size_t tidy_at;   /* the number of slots at which old ones are forgotten */
    uint32_t cleared; /* the instruction for which the memory was last emptied */
    outcome result;
} placer;

/* A search for `bytes` in a row. */
typedef struct request {
    const tile_range *range;
    uint32_t bytes;
    uint32_t long_ago; /* a slot last used before this is as good as new */
    const slot *own;   /* the ring's oldest idle slot, which the result must beat; or NULL */
    bool from_top;
} request;

static bool is_counted_on(const placer *self, const request *wanted, const ring *owner) {
    if (owner->next_start == BIR_NONE)
        return false;
    uint32_t period = (self->memory->end - self->memory->first) / 128;
    return owner->live_count > 0 || owner->next_start <= wanted->range->last + period;
}

/* The price of taking a slot; that of several is the highest. */
static uint64_t price_of(const placer *self, const request *wanted, const slot *other) {
    if (other->range != SLOT_IDLE)
        return BLOCKED;
    uint64_t price = other->last_use < wanted->long_ago ? 0 : (uint64_t)other->last_use + 1;
    const tile_range *range = wanted->range;
    if (wanted->own && other->last_use >= wanted->own->last_use)
        return BLOCKED;
    if (other->site == BIR_NONE)
        return price;
    const ring *owner = &self->map.rings[other->site];
    if (!is_counted_on(self, wanted, owner))
        return wanted->own && other->site == range->site ? BLOCKED : price;
    if (!wanted->own)
        return COUNTED_ON + price;
    /* Only if the owner is left with more slack than this ring has now. */
    uint64_t slack = range->first - wanted->own->last_use;
    bool is_fair = other->site != range->site && owner->next_start > range->last + slack;
    return is_fair ? COUNTED_ON + price : BLOCKED;
}

/* Slot number `index` from the end at which the search starts, with addresses from that end. */
static const slot *slot_from_end(const placer *self, bool from_top, size_t index, byte_span *span) {
    const slot *found =
        slots_at(&self->map, from_top ? self->map.in_order.count - 1 - index : index);
    uint32_t capacity = self->memory->capacity;
    *span = from_top ? (byte_span){capacity - found->end, capacity - found->begin}
                     : (byte_span){found->begin, found->end};
    return found;
}

/* Returns the address of the cheapest idle bytes, or BIR_NONE. */
static uint32_t find_idle(const placer *self, const request *wanted) {
    uint32_t capacity = self->memory->capacity, begin = 0, best = BIR_NONE;
    uint64_t best_price = BLOCKED;
    for (size_t index = 0; best_price > 0 && begin + wanted->bytes <= capacity;) {
        uint64_t highest = 0;
        size_t dearest = index;
        uint32_t dearest_end = capacity;
        for (size_t i = index; i < self->map.in_order.count && highest < best_price; i++) {
            byte_span span;
            const slot *other = slot_from_end(self, wanted->from_top, i, &span);
            if (span.begin >= begin + wanted->bytes)
                break;
            uint64_t price = price_of(self, wanted, other);
            if (price >= highest) {
                highest = price;
                dearest = i;
                dearest_end = span.end;
            }
        }
        if (highest < best_price) {
            best_price = highest;
            best = wanted->from_top ? capacity - begin - wanted->bytes : begin;
        }
        /* No window that holds the dearest slot can be cheaper. */
        begin = dearest_end;
        index = dearest + 1;
    }
    return best;
}

/* The price of spilling what lives in a slot, for each instruction until it is needed; or -1. */
static double eviction_price(placer *self, const slot *other, uint32_t now) {
    if (other->range == SLOT_IDLE || other->range == SLOT_PINNED)
        return other->range == SLOT_IDLE ? 0 : -1;
    tile_range *range = &self->memory->ranges.items[other->range];
    uint32_t distance = allocation_next_use(self->memory, range, now) - now;
    uint64_t spill_ns = distance > 0 ? allocation_spill_ns(self->memory, range) : 0;
    return spill_ns > 0 ? (double)spill_ns / distance : -1;
}

/* Returns the address of the bytes that are cheapest to clear, or BIR_NONE. */
static uint32_t find_victims(placer *self, uint32_t bytes, uint32_t now) {
    const slot_map *map = &self->map;
    uint32_t begin = 0, best = BIR_NONE;
    double best_price = 0, price = 0;
    size_t end = 0, blockers = 0;
    for (size_t first = 0; begin + bytes <= self->memory->capacity; first++) {
        for (; end < map->in_order.count && slots_at(map, end)->begin < begin + bytes; end++) {
            double added = eviction_price(self, slots_at(map, end), now);
            blockers += added < 0;
            price += MAX(added, 0);
        }
        if (blockers == 0 && (best == BIR_NONE || price < best_price)) {
            best = begin;
            best_price = price;
        }
        if (first == end)
            break;
        double removed = eviction_price(self, slots_at(map, first), now);
        blockers -= removed < 0;
        price -= MAX(removed, 0);
        begin = slots_at(map, first)->end;
    }
    return best;
}

static void evict(placer *self, uint32_t slot_id) {
    uint32_t id = self->map.slots.items[slot_id].range;
    self->result.spill_ns += allocation_spill_ns(self->memory, &self->memory->ranges.items[id]);
    sweep_cut(&self->sweep, id);
    slots_release(&self->map, slot_id, self->memory->ranges.items[id].last);
}

static void evict_span(placer *self, byte_span span) {
    const slot_map *map = &self->map;
    for (size_t place = slots_find(map, span.begin);
         place < map->in_order.count && slots_at(map, place)->begin < span.end; place++) {
        if (slots_at(map, place)->range != SLOT_IDLE)
            evict(self, map->in_order.items[place]);
    }
}

static bool refuse(const placer *self, const tile_range *range) {
    const allocation *memory = self->memory;
    const bir_program *program = memory->program;
    const bir_tensor *tile = &program->tensors.items[range->tile];
    uint32_t source = tile->source ? tile->source : program->instrs.items[range->first].source;
    const char *cause = memory->free_bytes < memory->capacity
                            ? "the tiles placed by hand, or in use,"
                        : memory->space == BIR_PSUM ? "the tiles in use or in mid-accumulation"
                                                    : "the other operands of its instruction";
    return bir_error_at(memory->error, program, source,
                        "tile '%s' does not fit in %s: it needs %u of the %u bytes in each "
                        "partition, and %s leave no such room",
                        bir_string(program, tile->name),
                        memory->space == BIR_PSUM ? "PSUM" : "SBUF",
                        memory->sites.items[range->site].bytes, memory->capacity, cause);
}

static bool place_range(placer *self, uint32_t id);

/* When the operands of one instruction are themselves in the way, everything that can move is
 * spilled, and they are placed again side by side. */
static bool clear_and_place(placer *self, uint32_t id) {
    allocation *memory = self->memory;
    uint32_t now = memory->ranges.items[id].first;
    if (self->cleared == now)
        return refuse(self, &memory->ranges.items[id]);
    self->cleared = now;
    VEC(uint32_t) fresh = {0};
    bool ok = VEC_PUSH(&fresh, id);
    VEC_FOREACH (slot_id, &self->map.in_order) {
        uint32_t occupant = self->map.slots.items[*slot_id].range;
        if (occupant == SLOT_IDLE || occupant == SLOT_PINNED)
            continue;
        tile_range *range = &memory->ranges.items[occupant];
        allocation_next_use(memory, range, now);
        if (range->first == now) {
            ok &= VEC_PUSH(&fresh, occupant);
            slots_release(&self->map, *slot_id, now);
        } else if (allocation_spill_ns(memory, range) > 0) {
            evict(self, *slot_id);
        }
    }
    slots_forget(&self->map, BIR_NONE, false);
    ok = ok || error_no_memory(memory->error);
    VEC_FOREACH (again, &fresh)
        ok = ok && place_range(self, *again);
    VEC_FREE(&fresh);
    return ok;
}

static bool wants_to_grow(placer *self, const tile_site *site, ring *own) {
    if (own->slot_count >= site->depth)
        return false;
    if (own->pause == 0)
        return true;
    own->pause--;
    self->result.missed_bytes += site->is_needy ? 0 : site->bytes;
    return false;
}

/* Returns where a new slot for the range should go, or BIR_NONE. */
static uint32_t find_room(placer *self, const tile_range *range, ring *own) {
    const tile_site *site = &self->memory->sites.items[range->site];
    bool is_psum = self->memory->space == BIR_PSUM, is_small = site->bytes < LARGE_BYTES;
    uint32_t horizon = is_small ? self->horizon.small : self->horizon.large;
    request wanted = {
        .range = range,
        .bytes = site->bytes,
        .long_ago = range->first - MIN(range->first, horizon),
        .own = own->oldest ? &self->map.slots.items[own->oldest] : NULL,
        .from_top = is_small && !is_psum,
    };
    if (self->map.in_order.count >= self->tidy_at) {
        slots_forget(&self->map, range->first - MIN(range->first, self->horizon.small), true);
        self->tidy_at = self->map.in_order.count * 5 / 4 + 16;
    }
    uint32_t address = find_idle(self, &wanted);
    if (address != BIR_NONE) {
        own->backoff = 0;
    } else if (own->oldest) {
        own->pause = is_psum ? 0 : own->backoff;
        own->backoff = MIN(2 * own->backoff + 1, LONGEST_PAUSE);
        self->result.missed_bytes +=
            site->is_needy || own->slot_count > 2 * site->most_live ? 0 : site->bytes;
    }
    return address;
}

/* Returns the banks of the site's stage that have been idle the longest, or BIR_NONE. */
static uint32_t find_in_stage(const placer *self, const tile_site *site) {
    const slot_map *map = &self->map;
    uint32_t best = BIR_NONE;
    uint64_t best_price = BLOCKED;
    for (uint32_t begin = site->stage.begin; begin + site->bytes <= site->stage.end;
         begin += site->bytes) {
        uint64_t price = 0;
        for (size_t place = slots_find(map, begin);
             place < map->in_order.count && slots_at(map, place)->begin < begin + site->bytes;
             place++) {
            const slot *other = slots_at(map, place);
            price = MAX(price, other->range == SLOT_IDLE ? other->last_use + UINT64_C(1) : BLOCKED);
        }
        if (price < best_price) {
            best_price = price;
            best = begin;
        }
    }
    return best;
}

static bool place_range(placer *self, uint32_t id) {
    allocation *memory = self->memory;
    tile_range range = memory->ranges.items[id];
    const tile_site *site = &memory->sites.items[range.site];
    ring *own = &self->map.rings[range.site];
    uint32_t address = find_in_stage(self, site);
    if (address == BIR_NONE && (!own->oldest || wants_to_grow(self, site, own)))
        address = find_room(self, &range, own);
    if (address == BIR_NONE && !own->oldest) {
        address = find_victims(self, site->bytes, range.first);
        if (address == BIR_NONE)
            return clear_and_place(self, id);
        evict_span(self, (byte_span){address, address + site->bytes});
    }
    uint32_t slot_id = own->oldest;
    if (address != BIR_NONE)
        slot_id = slots_carve(&self->map, (byte_span){address, address + site->bytes}, range.site);
    if (!slot_id)
        return error_no_memory(memory->error);
    slots_occupy(&self->map, slot_id, id);
    memory->ranges.items[id].address = self->map.slots.items[slot_id].begin;
    if (own->next_start <= range.first)
        own->next_start = range.next_start;
    return true;
}

static bool attempt(allocation *memory, horizons horizon, outcome *result) {
    placer self = {
        .memory = memory, .horizon = horizon, .sweep = sweep_begin(memory), .cleared = BIR_NONE};
    bool ok = slots_init(&self.map, memory) || error_no_memory(memory->error);
    for (uint32_t id; ok && sweep_next(&self.sweep, &id);) {
        const tile_range *range = &memory->ranges.items[id];
        if (range->is_live)
            ok = place_range(&self, id);
        else
            slots_release(&self.map, self.map.in_order.items[slots_find(&self.map, range->address)],
                          range->last);
    }
    slots_free(&self.map);
    *result = self.result;
    return sweep_end(&self.sweep) && ok;
}

static bool is_better(outcome a, outcome b) {
    return a.spill_ns != b.spill_ns ? a.spill_ns < b.spill_ns : a.missed_bytes < b.missed_bytes;
}

bool allocation_place(allocation *self) {
    range_list unplaced = self->ranges, best = {0};
    outcome best_result = {UINT64_MAX, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        outcome result;
        self->ranges = (range_list){0};
        bool ok = (VEC_APPEND(&self->ranges, unplaced.items, unplaced.count) ||
                   error_no_memory(self->error)) &&
                  attempt(self, attempts[i], &result);
        if (ok && is_better(result, best_result)) {
            VEC_FREE(&best);
            best = self->ranges;
            best_result = result;
        } else {
            VEC_FREE(&self->ranges);
        }
        if (best_result.spill_ns == 0 && (best_result.missed_bytes == 0 || self->space == BIR_PSUM))
            break;
    }
    VEC_FREE(&unplaced);
    self->ranges = best;
    return best_result.spill_ns != UINT64_MAX;
}

/* Decides how many buffers each site gets.
 *
 * A site holds its whole ring for as long as it is active, and the room that rings take is counted
 * at checkpoints through the program. Every site starts with the buffers that it cannot do without.
 * The room that is left goes first to the counts that the program states, and then round the other
 * sites, the busiest first. */
#include "backend/allocate/sweep.h"

#include "base/numeric.h"
#include "cost/work.h"

enum {
    CHECKPOINTS = 2048,
    LEAST_SPACING = 16,
    /* A site stays active through a pause of this many instructions, because the scheduler may
     * overlap its work with what lies in between. */
    LONGEST_PAUSE = 256,
    ROUNDS = 16,
    /* A ring is deep enough once it could hold its live set this many times over, */
    AMPLE_SETS = 3,
    /* and has this many spare bytes, which hides the start of a DMA behind small tiles. */
    AMPLE_SPARE_BYTES = 32 << 10,
    /* GpSimd's queue holds four transfers. So where it loads the tiles, a ring that is double is
     * also deep enough once its spare buffers take this many. */
    QUEUED_LOADS = 3,
    /* Beyond double buffering, one part in so many of SBUF is left for the gaps between tiles. */
    SLACK_PARTS = 8
};

/* A stretch in which a site is active. */
typedef struct activity {
    uint32_t first, last; /* instructions during the survey, and then checkpoints */
    uint32_t earlier;     /* the site's activity before this one; 0 ends the list */
} activity;

typedef struct demand {
    uint32_t site;
    uint32_t range_count, live;
    uint32_t last_range, last_activity;
    uint32_t queued_loads; /* that fill its first tile, with descriptors from GpSimd */
} demand;

typedef struct planner {
    allocation *memory;
    demand *demands; /* by site, until they are sorted */
    VEC(activity) activities;
    uint64_t held[CHECKPOINTS + 1];
} planner;

static uint32_t count_queued_loads(const tile_uses *uses, uint32_t tile) {
    const bir_program *program = uses->program;
    uint32_t loads = 0;
    USES_FOREACH (use, uses, tile) {
        const bir_instr *instr = use_instr(uses, use);
        loads += use_writes(uses, use) && bir_class_of(instr) == BIR_IS_DMA &&
                 cost_descriptor_mode(program->target, program, instr) == BIR_DGE_SOFTWARE;
    }
    return loads;
}

static bool note_start(planner *self, uint32_t id) {
    allocation *memory = self->memory;
    const tile_range *range = &memory->ranges.items[id];
    tile_site *site = &memory->sites.items[range->site];
    demand *need = &self->demands[range->site];
    if (need->range_count++ > 0)
        memory->ranges.items[need->last_range].next_start = range->first;
    else
        need->queued_loads = count_queued_loads(&memory->uses, range->tile);
    need->site = range->site;
    need->last_range = id;
    need->live++;
    site->most_live = MAX(site->most_live, need->live);

    activity span = {range->first, range->last, need->last_activity};
    activity *latest = &self->activities.items[need->last_activity];
    if (need->last_activity && span.first <= latest->last + LONGEST_PAUSE) {
        latest->last = MAX(latest->last, span.last);
        return true;
    }
    need->last_activity = (uint32_t)self->activities.count;
    return VEC_PUSH(&self->activities, span);
}

static bool survey(planner *self) {
    range_sweep sweep = sweep_begin(self->memory);
    for (uint32_t id; !sweep.failed && sweep_next(&sweep, &id);) {
        const tile_range *range = &self->memory->ranges.items[id];
        if (range->is_live)
            sweep.failed |= !note_start(self, id);
        else
            self->demands[range->site].live--;
    }
    return sweep_end(&sweep);
}

/* An activity that passes no checkpoint counts at the nearest. */
static void find_checkpoints(planner *self) {
    uint32_t origin = self->memory->first;
    uint32_t spacing = MAX((self->memory->end - origin) / CHECKPOINTS + 1, LEAST_SPACING);
    for (size_t i = 1; i < self->activities.count; i++) {
        activity *span = &self->activities.items[i];
        uint32_t first = span->first - origin, last = span->last - origin;
        span->first = (first + spacing - 1) / spacing;
        span->last = last / spacing;
        if (span->first > span->last)
            span->first = span->last = (first + last + spacing) / 2 / spacing;
    }
}

/* Deepens a ring, if every checkpoint at which it is active stays within `limit`. */
static bool deepen(planner *self, const demand *need, uint32_t depth, uint64_t limit) {
    tile_site *site = &self->memory->sites.items[need->site];
    const activity *activities = self->activities.items;
    depth = MIN(depth, need->range_count);
    if (depth <= site->depth)
        return true;
    uint64_t added = (uint64_t)(depth - site->depth) * site->bytes;
    for (uint32_t at = need->last_activity; at; at = activities[at].earlier) {
        for (uint32_t point = activities[at].first; point <= activities[at].last; point++) {
            if (self->held[point] + added > limit)
                return false;
        }
    }
    for (uint32_t at = need->last_activity; at; at = activities[at].earlier) {
        for (uint32_t point = activities[at].first; point <= activities[at].last; point++)
            self->held[point] += added;
    }
    site->depth = depth;
    return true;
}

static int compare_demands(const void *left, const void *right) {
    const demand *a = left, *b = right;
    if (a->range_count != b->range_count)
        return a->range_count > b->range_count ? -1 : 1;
    return a->site < b->site ? -1 : 1;
}

static bool is_ample(const tile_site *site, const demand *need) {
    uint64_t spares = site->depth - site->most_live;
    if (spares >= site->most_live && spares * need->queued_loads >= QUEUED_LOADS)
        return true;
    return site->depth >= AMPLE_SETS * site->most_live && spares * site->bytes >= AMPLE_SPARE_BYTES;
}

static void deepen_free_rings(planner *self, size_t count, uint64_t limit, bool only_to_double) {
    for (size_t i = 0; i < count; i++) {
        tile_site *site = &self->memory->sites.items[self->demands[i].site];
        bool is_double = site->depth >= 2 * site->most_live;
        if (!site->buffers && !(only_to_double ? is_double : is_ample(site, &self->demands[i])))
            deepen(self, &self->demands[i], site->depth + (uint32_t)ceil_div(site->most_live, 4),
                   limit);
    }
}

static void share_room(planner *self) {
    allocation *memory = self->memory;
    tile_site *sites = memory->sites.items;
    uint64_t room = memory->free_bytes;
    size_t count = 0; /* of the sites whose instances could take turns */
    for (size_t i = 0; i < memory->sites.count; i++) {
        deepen(self, &self->demands[i], sites[i].most_live, UINT64_MAX);
        if (self->demands[i].range_count > sites[i].most_live)
            self->demands[count++] = self->demands[i];
    }
    qsort(self->demands, count, sizeof *self->demands, compare_demands);
    for (size_t i = 0; i < count; i++)
        deepen(self, &self->demands[i], sites[self->demands[i].site].buffers, room);
    for (int round = 0; round < ROUNDS; round++) {
        bool is_early = round < 4;
        bool keeps_slack = !is_early && memory->space == BIR_SBUF;
        deepen_free_rings(self, count, keeps_slack ? room - room / SLACK_PARTS : room, is_early);
    }
    for (size_t i = 0; i < count; i++) {
        tile_site *site = &sites[self->demands[i].site];
        uint32_t spare = MAX(site->most_live, MIN(AMPLE_SPARE_BYTES / 4 / site->bytes, ROUNDS));
        site->is_needy = site->buffers
                             ? site->depth < MIN(site->buffers, self->demands[i].range_count)
                             : site->depth == site->most_live;
        if (site->is_needy)
            site->depth = site->buffers ? site->buffers : site->most_live + spare;
    }
}

bool allocation_plan_rings(allocation *self) {
    planner plan = {
        .memory = self,
        .demands = calloc(self->sites.count + 1, sizeof *plan.demands),
    };
    bool ok = ((plan.demands && VEC_RESIZE(&plan.activities, 1)) || error_no_memory(self->error)) &&
              survey(&plan);
    if (ok) {
        find_checkpoints(&plan);
        share_room(&plan);
    }
    free(plan.demands);
    VEC_FREE(&plan.activities);
    return ok;
}

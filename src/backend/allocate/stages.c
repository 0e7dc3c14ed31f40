/* Divides the PSUM banks among the stages of a loop.
 *
 * Sites that share banks take turns. If the first matmul of an iteration shares with the last, the
 * next iteration cannot begin until this one ends, and the engines work one after another. So the
 * sites of a loop, in the order of its body, are cut into *stages* with banks of their own:
 *
 *     sites    keys^T  scores | softmax |  weights^T | values  result^T
 *     banks    0 1 2 3        |         |  4 5       | 6 7
 *
 * A stage takes as long as its sites and the work between them, and the cuts level those times. */
#include "backend/allocate/allocation.h"

#include "base/numeric.h"
#include "cost/memo.h"

#include <math.h>

enum { MOST_SITES = 32, BANKS = TARGET_PSUM_BANKS };
enum { LONG_LOOP = 128 }; /* in ranges */

typedef struct site_work {
    double fill_ns, drain_ns; /* of its matmuls, and of its other instructions */
    double wait_ns;           /* in handing a bank from the one to the other, and back */
    double gap_ns;            /* of the work outside PSUM between it and the next site */
} site_work;

/* Sites whose ranges interleave. A site's *place* is its number in the order of the body. */
typedef struct loop {
    uint32_t first_range, end_range;
    uint32_t site_count;
    const tile_range *firsts[MOST_SITES]; /* each site's first range, by place */
    site_work work[MOST_SITES];
    double total_ns;
    uint8_t peaks[MOST_SITES]
                 [MOST_SITES]; /* banks live at once, in the sites from one to another */
} loop;

typedef struct stager {
    allocation *memory;
    uint32_t *places;      /* by site: its place plus one, or 0 before it is met */
    uint32_t *last_ranges; /* by site */
    cost_memo memo;
} stager;

static uint32_t place_of(const stager *self, const tile_range *range) {
    return self->places[range->site] - 1;
}

static void note_peaks(const stager *self, loop *body, const tile_range *const *live, int count) {
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++) {
            uint32_t low = place_of(self, live[i]), high = place_of(self, live[j]);
            uint32_t bytes = 0;
            for (int k = 0; k < count && low <= high; k++) {
                uint32_t place = place_of(self, live[k]);
                if (low <= place && place <= high)
                    bytes += self->memory->sites.items[live[k]->site].bytes;
            }
            body->peaks[low][high] = MAX(body->peaks[low][high], bytes / TARGET_PSUM_BANK_BYTES);
        }
    }
}

static void find_peaks(const stager *self, loop *body) {
    const tile_range *live[BANKS + 1];
    int count = 0;
    for (uint32_t id = body->first_range; id < body->end_range; id++) {
        const tile_range *range = &self->memory->ranges.items[id];
        int kept = 0;
        for (int i = 0; i < count && kept < BANKS; i++) {
            if (live[i]->last >= range->first)
                live[kept++] = live[i];
        }
        live[kept] = range;
        count = kept + 1;
        note_peaks(self, body, live, count);
    }
    for (uint32_t high = 0; high < body->site_count; high++) {
        for (uint32_t low = high; low-- > 0;) {
            uint8_t inner = MAX(body->peaks[low + 1][high], body->peaks[low][high - 1]);
            body->peaks[low][high] = MAX(body->peaks[low][high], inner);
        }
    }
}

/* A DMA counts as nothing, since it runs ahead; so does what the scheduler will refuse. */
static cost_record price(stager *self, uint32_t at) {
    bir_program *program = self->memory->program;
    bir_instr *instr = &program->instrs.items[at];
    uint8_t named = instr->engine;
    cost_record cost = {0};
    instr->engine = named ? named : ENGINE_DVE;
    if (bir_class_of(instr) <= BIR_IS_MATMUL)
        cost_of_range(&self->memo, self->memory->oracle, program, at, at + 1, &cost);
    instr->engine = named;
    return cost;
}

static bool touches_psum(const bir_program *program, const bir_instr *instr) {
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        if (bir_is_in(program, &bir_outs(program, instr)[i], BIR_PSUM))
            return true;
    }
    return false;
}

static double work_outside(stager *self, uint32_t first, uint32_t end) {
    const bir_program *program = self->memory->program;
    double ns = 0;
    for (uint32_t at = first; at < end; at++)
        ns += touches_psum(program, &program->instrs.items[at]) ? 0 : price(self, at).issue_ns;
    return ns;
}

static void measure_range(stager *self, const tile_range *range, site_work *work) {
    const tile_uses *uses = &self->memory->uses;
    uint32_t fill_latency_ns = 0, drain_latency_ns = 0;
    USES_FOREACH (use, uses, range->tile) {
        cost_record cost = price(self, uses->links[use].instr);
        bool fills = cost.traits & COST_MATMUL;
        *(fills ? &work->fill_ns : &work->drain_ns) += cost.issue_ns;
        *(fills ? &fill_latency_ns : &drain_latency_ns) = cost.latency_ns;
    }
    work->wait_ns +=
        2.0 * self->memory->oracle->rules.semaphore_ns + fill_latency_ns + drain_latency_ns;
}

static void measure(stager *self, loop *body) {
    for (uint32_t id = body->first_range; id < body->end_range; id++) {
        const tile_range *range = &self->memory->ranges.items[id];
        uint32_t place = place_of(self, range);
        measure_range(self, range, &body->work[place]);
        if (id + 1 < body->end_range && place_of(self, range + 1) > place)
            body->work[place].gap_ns += work_outside(self, range->first, range[1].first);
    }
    body->total_ns = 1;
    for (const site_work *work = body->work; work < body->work + body->site_count; work++)
        body->total_ns += MAX(work->fill_ns, work->drain_ns) + work->gap_ns;
}

/* With no spare bank, filling and draining stall each other. Stages overlap, so the longest counts
 * most; but a stall may also hold up the others. In a long loop, sites that share banks also wait
 * for each other in every iteration. */
static double stage_cost(const loop *body, uint32_t low, uint32_t high, uint32_t banks) {
    if (banks < body->peaks[low][high])
        return INFINITY;
    double crowding = (double)body->peaks[low][high] / banks, work_ns = 0, stall_ns = 0;
    bool is_long = body->end_range - body->first_range >= LONG_LOOP;
    for (uint32_t place = low; place <= high; place++) {
        const site_work *work = &body->work[place];
        double between_ns = work->gap_ns + (is_long ? work->wait_ns : 0);
        work_ns += MAX(work->fill_ns, work->drain_ns) + (place < high ? between_ns : 0);
        stall_ns += (MIN(work->fill_ns, work->drain_ns) + work->wait_ns) * crowding * crowding;
    }
    double length = (work_ns + stall_ns) / body->total_ns;
    return length * length + stall_ns / body->total_ns;
}

/* The best way to give so many banks to the first so many sites. */
typedef struct division {
    double cost;
    uint32_t low, banks; /* of its last stage */
} division;

typedef division division_table[MOST_SITES + 1][BANKS + 1];

static division divide(const loop *body, division_table shorter, uint32_t end, uint32_t total) {
    division best = {.cost = end || total ? INFINITY : 0};
    for (uint32_t low = 0; low < end; low++) {
        for (uint32_t banks = 1; banks <= total; banks++) {
            double cost = shorter[low][total - banks].cost + stage_cost(body, low, end - 1, banks);
            if (cost < best.cost)
                best = (division){cost, low, banks};
        }
    }
    return best;
}

static void choose_stages(stager *self, const loop *body) {
    division_table best;
    for (uint32_t end = 0; end <= body->site_count; end++) {
        for (uint32_t total = 0; total <= BANKS; total++)
            best[end][total] = divide(body, best, end, total);
    }
    for (uint32_t end = body->site_count, total = BANKS; end && isfinite(best[end][total].cost);) {
        division last = best[end][total];
        total -= last.banks;
        while (end > last.low)
            self->memory->sites.items[body->firsts[--end]->site].stage = (byte_span){
                total * TARGET_PSUM_BANK_BYTES, (total + last.banks) * TARGET_PSUM_BANK_BYTES};
    }
}

static bool drain_alike(const bir_program *program, const tile_range *a, const tile_range *b) {
    const bir_instr *one = &program->instrs.items[a->last],
                    *other = &program->instrs.items[b->last];
    return one->out_count && other->out_count &&
           bir_outs(program, one)->tensor == bir_outs(program, other)->tensor;
}

/* The first iterations may skip a site, as a causal mask does the scores off the diagonal. So it
 * goes after one from which it differs only in size; else before the next, if that is drained
 * into the same tile; else after the one before. */
static void insert_site(stager *self, loop *body, const tile_range *range) {
    const bir_program *program = self->memory->program;
    const bir_tensor *tiles = program->tensors.items, *tile = &tiles[range->tile];
    const tile_range *next = range, *last = &VEC_LAST(&self->memory->ranges);
    while (next < last && next->site == range->site)
        next++;
    uint32_t place = body->site_count ? place_of(self, range - 1) + 1 : 0;
    if (next > range && self->places[next->site] && drain_alike(program, next - 1, next))
        place = MIN(place, place_of(self, next));
    for (uint32_t other = 0; other < body->site_count; other++) {
        const bir_tensor *known = &tiles[body->firsts[other]->tile];
        if (known->site == tile->site)
            place = other + 1;
    }
    for (uint32_t later = body->site_count++; later > place; later--) {
        body->firsts[later] = body->firsts[later - 1];
        self->places[body->firsts[later]->site] = later + 1;
    }
    body->firsts[place] = range;
    self->places[range->site] = place + 1;
}

/* Finds the sites and the end of the loop that begins with its first range. Returns false if there
 * are too many sites. */
static bool find_sites(stager *self, loop *body) {
    bool fits = true;
    body->end_range = body->first_range + 1;
    for (uint32_t id = body->first_range; id < body->end_range; id++) {
        const tile_range *range = &self->memory->ranges.items[id];
        if (!self->places[range->site] && (fits = body->site_count < MOST_SITES))
            insert_site(self, body, range);
        body->end_range = MAX(body->end_range, self->last_ranges[range->site] + 1);
    }
    return fits;
}

/* Spills, banks placed by hand and stated counts of buffers are left to the rings. */
static bool is_unconstrained(const allocation *memory) {
    VEC_FOREACH (site, &memory->sites) {
        if (site->buffers)
            return false;
    }
    return memory->ranges.count == memory->tile_count && memory->pinned.count == 0;
}

bool allocation_plan_stages(allocation *self) {
    if (!is_unconstrained(self))
        return true;
    stager state = {.memory = self,
                    .places = calloc(self->sites.count + 1, sizeof(uint32_t)),
                    .last_ranges = calloc(self->sites.count + 1, sizeof(uint32_t))};
    bool ok = state.places && state.last_ranges;
    for (uint32_t id = 0; ok && id < self->tile_count; id++)
        state.last_ranges[self->ranges.items[id].site] = id;
    for (uint32_t range = 0; ok && range < self->tile_count;) {
        loop body = {.first_range = range};
        if (find_sites(&state, &body) && body.site_count > 1) {
            find_peaks(&state, &body);
            measure(&state, &body);
            choose_stages(&state, &body);
        }
        range = body.end_range;
    }
    free(state.places);
    free(state.last_ranges);
    return ok || error_no_memory(self->error);
}

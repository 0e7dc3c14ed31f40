/* Two walks over a tile's uses, each with a map of who holds which bytes: the first joins reads to
 * writes, and the second joins pieces that would otherwise hold the same bytes twice. */
#include "backend/split/pieces.h"

#include "base/numeric.h"
#include "loop/effects.h"

#include <string.h>

enum {
    MOST_RUNS = 64,     /* a more scattered access counts as an update of all that it spans */
    MOST_CLAIMS = 2048, /* keeps the time linear */
    ALIGNMENT = 8,
    LEAST_SBUF_BYTES = 512
};

static uint32_t leader_of(tile_pieces *self, uint32_t member) {
    piece_member *members = self->members.items;
    while (members[member].leader != member)
        member = members[member].leader = members[members[member].leader].leader;
    return member;
}

static void join(tile_pieces *self, uint32_t one, uint32_t another) {
    one = leader_of(self, one);
    another = leader_of(self, another);
    piece_member *first = &self->members.items[MIN(one, another)];
    piece_member *second = &self->members.items[MAX(one, another)];
    second->leader = first->leader;
    first->begin = MIN(first->begin, second->begin);
    first->end = MAX(first->end, second->end);
    first->last = MAX(first->last, second->last);
    first->is_read |= second->is_read;
}

static void clear_claims(tile_pieces *self) {
    self->claims.items[0] = (byte_claim){0, BIR_NONE};
    self->claims.count = 1;
}

static size_t claim_at(const tile_pieces *self, uint32_t byte) {
    size_t low = 0, high = self->claims.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(self->claims.items[middle].begin <= byte ? &low : &high) = middle;
    }
    return low;
}

/* There is room for two more claims. */
static void claim(tile_pieces *self, uint32_t begin, uint32_t end, uint32_t member) {
    byte_claim *claims = self->claims.items;
    size_t first = claim_at(self, begin), last = claim_at(self, end);
    byte_claim rest = {end, claims[last].member};
    size_t later = self->claims.count - last - 1;
    first += claims[first].begin < begin;
    memmove(claims + first + 2, claims + last + 1, later * sizeof *claims);
    claims[first] = (byte_claim){begin, member};
    claims[first + 1] = rest;
    self->claims.count = first + 2 + later;
}

static void read_bytes(tile_pieces *self, uint32_t begin, uint32_t end, uint32_t reader) {
    for (size_t at = claim_at(self, begin);
         at < self->claims.count && self->claims.items[at].begin < end; at++) {
        uint32_t writer = self->claims.items[at].member;
        if (writer == BIR_NONE)
            continue;
        if (self->members.items[writer].is_fill && self->cuts_bytes &&
            end - begin >= self->least_bytes)
            self->failed |= !VEC_PUSH(&self->fill_reads, (fill_read){writer, reader});
        else
            join(self, writer, reader);
    }
}

/* Whether the use leaves nothing of the old value in its bytes, in any partition of `band`. */
static bool overwrites(const tile_uses *uses, uint32_t use, const footprint *bytes,
                       const footprint *band) {
    const bir_instr *instr = use_instr(uses, use);
    return bytes->shape && bytes->shape->run_count <= MOST_RUNS &&
           bytes->first_partition == band->first_partition &&
           bytes->end_partition == band->end_partition && !effect_is_hidden(instr) &&
           !effect_updates_result(uses->program, instr);
}

static void add_member(tile_pieces *self, uint32_t use, const footprint *band) {
    const tile_uses *uses = self->uses;
    footprint bytes = footprint_of(&self->footprints, use_operand(uses, use));
    bool writes = use_writes(uses, use), reads = !writes || !overwrites(uses, use, &bytes, band);
    uint32_t member = (uint32_t)self->members.count++;
    self->members.items[member] = (piece_member){
        .use = use,
        .leader = member,
        .begin = (uint32_t)bytes.begin,
        .end = (uint32_t)bytes.end,
        .last = uses->links[use].instr,
        .is_read = !writes,
        .is_fill = !reads && footprint_is_dense(&bytes) &&
                   effect_is_plain_fill(uses->program, use_instr(uses, use)),
    };
    bool by_runs = bytes.shape && bytes.shape->run_count <= MOST_RUNS;
    for (int64_t run = 0; run < (by_runs ? bytes.shape->run_count : 1); run++) {
        uint32_t begin = (uint32_t)(by_runs ? footprint_run_begin(&bytes, run) : bytes.begin);
        uint32_t end = (uint32_t)(by_runs ? begin + bytes.shape->run : bytes.end);
        if (reads)
            read_bytes(self, begin, end, member);
        if (writes)
            claim(self, begin, end, member);
    }
}

static void round_out(const tile_pieces *self, piece_member *piece, const bir_tensor *tile) {
    bool is_small = piece->end - piece->begin < self->least_bytes;
    uint32_t unit = is_small || tile->space == BIR_PSUM ? self->least_bytes : ALIGNMENT;
    if (!self->cuts_bytes)
        unit = (uint32_t)tile->partition_bytes;
    piece->begin -= piece->begin % unit;
    piece->end = (uint32_t)MIN((uint64_t)round_up(piece->end, unit), tile->partition_bytes);
}

static void join_rivals(tile_pieces *self, uint32_t member) {
    piece_member piece = self->members.items[member];
    uint32_t start = self->cuts_time ? self->uses->links[piece.use].instr : 0;
    for (size_t at = claim_at(self, piece.begin);
         at < self->claims.count && self->claims.items[at].begin < piece.end; at++) {
        uint32_t rival = self->claims.items[at].member;
        if (rival != BIR_NONE && self->members.items[leader_of(self, rival)].last >= start)
            join(self, rival, member);
    }
    const piece_member *joined = &self->members.items[leader_of(self, member)];
    claim(self, joined->begin, joined->end, member);
}

/* These return false if the claims grew too many. */
static bool follow_values(tile_pieces *self, uint32_t tile, const footprint *band) {
    clear_claims(self);
    USES_FOREACH (use, self->uses, tile) {
        add_member(self, use, band);
        if (self->claims.count > MOST_CLAIMS)
            return false;
    }
    return true;
}

static bool follow_pieces(tile_pieces *self, const bir_tensor *tile) {
    clear_claims(self);
    for (uint32_t member = 0; member < self->members.count; member++) {
        piece_member *piece = &self->members.items[member];
        if (piece->leader != member)
            continue;
        round_out(self, piece, tile);
        if (piece->is_read)
            join_rivals(self, member);
        if (self->claims.count > MOST_CLAIMS)
            return false;
    }
    return true;
}

bool pieces_find(tile_pieces *self, uint32_t tile) {
    const bir_tensor *tensor = &self->uses->program->tensors.items[tile];
    footprint band = {.first_partition = UINT32_MAX};
    size_t count = 0;
    USES_FOREACH (use, self->uses, tile) {
        footprint bytes = footprint_of(&self->footprints, use_operand(self->uses, use));
        band.first_partition = MIN(band.first_partition, bytes.first_partition);
        band.end_partition = MAX(band.end_partition, bytes.end_partition);
        count++;
    }
    self->members.count = self->fill_reads.count = 0;
    self->least_bytes = tensor->space == BIR_PSUM ? TARGET_PSUM_BANK_BYTES : LEAST_SBUF_BYTES;
    if (!VEC_RESERVE(&self->members, count) ||
        !VEC_RESERVE(&self->claims, MOST_CLAIMS + 2 * MOST_RUNS))
        return false;
    if (tensor->partition_bytes > INT32_MAX || !follow_values(self, tile, &band) ||
        !follow_pieces(self, tensor))
        self->members.count = self->fill_reads.count = 0;
    for (uint32_t member = 0; member < self->members.count; member++)
        self->members.items[member].leader = leader_of(self, member);
    return !self->failed;
}

void pieces_free(tile_pieces *self) {
    footprint_cache_free(&self->footprints);
    VEC_FREE(&self->members);
    VEC_FREE(&self->fill_reads);
    VEC_FREE(&self->claims);
}

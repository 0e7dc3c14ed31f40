/* What the ranks do together. Rank 0's machine carries a collective out for all of them. */
#include "base/numeric.h"
#include "bir/interpret/arithmetic.h"
#include "bir/interpret/semantics.h"
#include "bir/ranks.h"

typedef struct group {
    const int64_t *ranks;
    size_t size, place; /* of the rank that was looked for; `size` is 0 if it is in no group */
} group;

/* In the instruction's list, from `skipped` on. With `second`, the groups are (source, target)
 * pairs, and only a target is looked for. */
static group group_of(const machine *chip, size_t skipped, bool second) {
    size_t length;
    const int64_t *ranks = bir_list(chip->program, chip->attrs->list, &length);
    for (size_t start = skipped, end = skipped; start < length; start = ++end) {
        while (end < length && ranks[end] >= 0)
            end++;
        for (size_t i = start + second; i < end; i++) {
            if (ranks[i] == chip->rank)
                return (group){ranks + start, end - start, i - start};
        }
    }
    return (group){0};
}

/* The runtime chooses a ring. It is taken to follow the order of its group. */
static int64_t rank_before(const machine *chip, group ring, int64_t steps) {
    return ring.size ? ring.ranks[floor_mod((int64_t)ring.place - steps, (int64_t)ring.size)]
                     : chip->rank;
}

void run_register_move(machine *chip) {
    if (!chip->attrs->number) {
        run_memset(chip);
        return;
    }
    size_t length;
    const int64_t *facts = bir_list(chip->program, chip->attrs->list, &length);
    int64_t rank = chip->attrs->number == BIR_RANK_IN_RING && length > 0
                       ? rank_before(chip, group_of(chip, BIR_RING_FACTS, false), facts[0])
                       : chip->rank;
    tile id = machine_blank(chip, chip->outs);
    FOR_EACH_ELEMENT(id)
    tile_row(id, row)[column] = (double)rank;
    machine_write(chip, chip->outs, id);
}

static size_t count_of(tile values) {
    return values.rows * values.columns;
}

/* The elements in one step of the dim before that which a collective splits or joins. */
static size_t slab_of(const machine *chip, const bir_operand *access) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    size_t count = 1;
    for (size_t i = chip->attrs->number; i < pattern->rank; i++)
        count *= (size_t)pattern->dims[i].count;
    return MAX(count, 1);
}

/* A rank that is no pair's target gets zeros. */
static const char *permute(const machine *chip, const tile *sent, tile result) {
    bool is_ring = chip->attrs->number > 0;
    group peers = group_of(chip, 0, !is_ring);
    if (count_of(result) != count_of(*sent) || (!is_ring && peers.size > 2))
        return "a permute needs pairs of ranks, and an output as large as its input";
    for (size_t i = 0; i < count_of(result); i++)
        result.numbers[i] = peers.size ? sent[rank_before(chip, peers, 1)].numbers[i] : 0;
    return NULL;
}

/* Each slab of the result is one piece of each member's slab: side by side, or combined. */
static const char *exchange(const machine *chip, const tile *sent, size_t slab, tile result) {
    bir_collective kind = chip->attrs->collective;
    group peers = group_of(chip, 0, false);
    const int64_t own = chip->rank;
    if (peers.size == 0)
        peers = (group){&own, 1, 0};
    bool reduces = kind == BIR_CC_ALL_REDUCE || kind == BIR_CC_REDUCE_SCATTER;
    bool splits = kind == BIR_CC_REDUCE_SCATTER || kind == BIR_CC_ALL_TO_ALL;
    size_t slabs = count_of(*sent) / slab, piece = splits ? slab / peers.size : slab;
    size_t result_slab = reduces ? piece : piece * peers.size;
    if (count_of(result) != slabs * result_slab || (splits && slab % peers.size != 0))
        return "the sizes of its input and output do not suit its group of ranks";
    for (size_t member = 0; member < peers.size; member++) {
        const double *from = sent[peers.ranks[member]].numbers + (splits ? peers.place * piece : 0);
        double *to = result.numbers + (reduces ? 0 : member * piece);
        for (size_t s = 0; s < slabs; s++, from += slab, to += result_slab) {
            for (size_t i = 0; i < piece; i++)
                to[i] = reduces && member > 0
                            ? alu_apply(chip->attrs->op0, BIR_FLOAT32, to[i], from[i])
                            : from[i];
        }
    }
    return NULL;
}

/* A permute of two inputs sends their combination. */
static tile sent_by(machine *chip, size_t index) {
    tile sent = machine_read(chip, &chip->ins[index]);
    if (chip->attrs->collective == BIR_CC_PERMUTE && chip->instr->out_count == 1 &&
        chip->instr->in_count == 2) {
        tile other = machine_read(chip, &chip->ins[1]);
        for (size_t i = 0; i < count_of(sent); i++)
            sent.numbers[i] = alu_apply(chip->attrs->op0, BIR_FLOAT32, sent.numbers[i],
                                        other.numbers[i % count_of(other)]);
    }
    return sent;
}

/* Every rank sends before any receives. */
static const char *run_pair(machine *first, size_t index) {
    if (index >= first->instr->in_count || first->ins[index].kind != BIR_ACCESS ||
        first->outs[index].kind != BIR_ACCESS)
        return "each output needs a tensor as its input";
    tile sent[MACHINE_MOST_RANKS] = {0};
    for (uint32_t rank = 0; rank < first->rank_count; rank++)
        sent[rank] = sent_by(first->ranks[rank], index);
    for (uint32_t rank = 0; rank < first->rank_count; rank++) {
        machine *chip = first->ranks[rank];
        tile result = machine_blank(chip, &chip->outs[index]);
        const char *failure = chip->attrs->collective == BIR_CC_PERMUTE
                                  ? permute(chip, sent, result)
                                  : exchange(chip, sent, slab_of(chip, &chip->ins[index]), result);
        if (failure)
            return failure;
        machine_write(chip, &chip->outs[index], result);
    }
    return NULL;
}

void run_collective(machine *chip) {
    bir_collective kind = chip->attrs->collective;
    bool has_counts = chip->instr->in_count > chip->instr->out_count;
    if (has_counts && (kind == BIR_CC_ALL_GATHER || kind == BIR_CC_ALL_TO_ALL))
        chip->failure = "a collective of run-time length can be timed, but not run";
    else if (chip->attrs->is_local || kind == BIR_CC_SEND_RECV)
        chip->failure = "this kind of collective can be timed, but not run";
    for (size_t i = 0; !chip->failure && i < chip->instr->out_count; i++)
        chip->failure = run_pair(chip, i);
}

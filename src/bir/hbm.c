/* Largest first, each temporary takes the lowest gap among those that are live with it. */
#include "bir/hbm.h"

#include "base/buffer.h"
#include "base/numeric.h"

#include <math.h>

/* Placing takes time in the square of their number. Any smaller ones are only summed. */
enum { MOST_PLACED = 4096 };

typedef struct lifetime {
    uint32_t tensor;
    uint32_t first, last; /* moments, from 1 */
    uint32_t declared;    /* an instruction, plus one; or 0 */
    double bytes, address;
} lifetime;

static double bytes_of(const bir_tensor *tensor) {
    return (double)tensor->partition_bytes * tensor->partitions * MAX(tensor->blocks, 1);
}

/* By instruction. Of several cores, all that is known is that they meet at barriers. */
static void number_moments(const bir_program *program, uint32_t *moments) {
    bool has_other_cores = false;
    VEC_FOREACH (function, &program->functions)
        has_other_cores |= function->core > 0;
    for (uint32_t at = 0, moment = 1; at < program->instrs.count; at++) {
        if (has_other_cores && at &&
            bir_block_of(program, at)->function != bir_block_of(program, at - 1)->function)
            moment = 1;
        moments[at] = moment;
        moment += !has_other_cores || program->instrs.items[at].opcode == BIR_OP_CORE_BARRIER;
    }
}

/* A tensor from outside a loop is live all through the loop. */
static void note_use(const bir_program *program, const uint32_t *moments, uint32_t at,
                     lifetime *life) {
    uint32_t first = at, last = at;
    for (const bir_block *block = bir_block_of(program, at);
         block->owner != BIR_NONE && block->first >= life->declared;
         block = bir_block_of(program, block->owner)) {
        first = block->first;
        last = block->end - 1;
    }
    life->first = life->first ? MIN(life->first, moments[first]) : moments[first];
    life->last = MAX(life->last, moments[last]);
}

static void find_lifetimes(const bir_program *program, const uint32_t *moments, lifetime *lives) {
    for (uint32_t at = 0; at < program->instrs.count; at++) {
        const bir_instr *instr = &program->instrs.items[at];
        for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
            const bir_operand *operand = &bir_outs(program, instr)[i];
            if (!bir_is_in(program, operand, BIR_DRAM))
                continue;
            if (instr->opcode == BIR_OP_DECLARE)
                lives[operand->tensor].declared = at + 1;
            else
                note_use(program, moments, at, &lives[operand->tensor]);
        }
    }
}

static int by_size(const void *left, const void *right) {
    const lifetime *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->tensor < b->tensor ? -1 : 1;
}

/* Keeps those that are placed in the order of their addresses. Returns the highest end. */
static double place_largest(lifetime *lives, size_t count) {
    double top = 0;
    for (size_t placed = 0; placed < count; placed++) {
        lifetime own = lives[placed];
        for (const lifetime *other = lives;
             other < lives + placed && other->address < own.address + own.bytes; other++)
            if (other->first <= own.last && own.first <= other->last)
                own.address = fmax(own.address, other->address + other->bytes);
        size_t at = placed;
        for (; at > 0 && lives[at - 1].address > own.address; at--)
            lives[at] = lives[at - 1];
        lives[at] = own;
        top = fmax(top, own.address + own.bytes);
    }
    return top;
}

static bool add_smallest(const lifetime *lives, size_t count, size_t moment_count, double *bytes) {
    double *changes = calloc(moment_count + 2, sizeof *changes), live = 0, peak = 0;
    if (!changes)
        return false;
    for (const lifetime *life = lives; life < lives + count; life++) {
        changes[life->first] += life->bytes;
        changes[life->last + 1] -= life->bytes;
    }
    for (size_t moment = 1; moment <= moment_count; moment++)
        peak = fmax(peak, live += changes[moment]);
    free(changes);
    *bytes += peak;
    return true;
}

static void note_size(const bir_program *program, uint32_t id, hbm_use *use) {
    const bir_tensor *tensors = program->tensors.items;
    for (size_t i = 0; i < COUNT_OF(use->largest) && id != BIR_NONE; i++) {
        uint32_t other = use->largest[i];
        if (other == BIR_NONE || bytes_of(&tensors[id]) > bytes_of(&tensors[other])) {
            use->largest[i] = id;
            id = other;
        }
    }
}

/* Leaves just the temporaries in `lives`, and returns how many they are. */
static size_t sort_out(const bir_program *program, lifetime *lives, hbm_use *use) {
    size_t count = 0;
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        if (tensor->space != BIR_DRAM || !(tensor->input || tensor->output || lives[id].first))
            continue;
        note_size(program, id, use);
        if (tensor->input || tensor->contents || tensor->is_preset)
            use->parameter_bytes += bytes_of(tensor);
        else if (tensor->output)
            use->result_bytes += bytes_of(tensor);
        else
            lives[count++] =
                (lifetime){id, lives[id].first, lives[id].last, .bytes = bytes_of(tensor)};
    }
    return count;
}

bool hbm_place(const bir_program *program, hbm_use *use, trn_error *error) {
    *use = (hbm_use){.largest = {BIR_NONE, BIR_NONE, BIR_NONE}};
    uint32_t *moments = calloc(program->instrs.count + 1, sizeof *moments);
    lifetime *lives = calloc(program->tensors.count + 1, sizeof *lives);
    bool ok = moments && lives;
    if (ok) {
        number_moments(program, moments);
        find_lifetimes(program, moments, lives);
        size_t count = sort_out(program, lives, use), placed = MIN(count, MOST_PLACED);
        qsort(lives, count, sizeof *lives, by_size);
        use->temporary_bytes = place_largest(lives, placed);
        ok = placed == count || add_smallest(lives + placed, count - placed, program->instrs.count,
                                             &use->temporary_bytes);
    }
    free(moments);
    free(lives);
    return ok || error_no_memory(error);
}

static void add_size(buffer *text, const char *before, double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    buffer_format(text, bytes < 1e4 ? "%s%.4g %s" : "%s%.0f %s", before, bytes, units[unit]);
}

bool hbm_check_fit(const bir_program *program, const hbm_use *use, double capacity_bytes,
                   trn_error *error) {
    if (hbm_peak_bytes(use) <= capacity_bytes)
        return true;
    buffer text = {0};
    add_size(&text, "it does not fit in HBM: it needs ", hbm_peak_bytes(use));
    add_size(&text, ", and a core reaches ", capacity_bytes);
    add_size(&text, ". Parameters take ", use->parameter_bytes);
    add_size(&text, ", results ", use->result_bytes);
    add_size(&text, " and temporaries ", use->temporary_bytes);
    for (size_t i = 0; i < COUNT_OF(use->largest) && use->largest[i] != BIR_NONE; i++) {
        const bir_tensor *tensor = &program->tensors.items[use->largest[i]];
        buffer_format(&text, "%s '%.40s'",
                      i ? "," : ". Largest:", bir_string(program, tensor->name));
        add_size(&text, " of ", bytes_of(tensor));
    }
    error_format(error, TRN_FAILED, "%s. Shard or donate arrays, or ask what if with --hbm-gib",
                 buffer_text(&text));
    buffer_free(&text);
    return false;
}

/* Chooses the shape that a tile is declared with: the one that makes its accesses plainest. */
#include "emit/view.h"

#include "base/numeric.h"

#include <string.h>

enum { MAX_TILE_RANK = 4, MOST_CUTS = 12, PATTERN_CLUTTER = 200, DIMENSION_CLUTTER = 20 };

/* How many more dimensions the view has than any of the instruction's patterns. */
static int surplus_rank(const bir_program *program, const bir_instr *instr, const emit_view *view) {
    int rank = 0, most = 0;
    for (int d = 0; d < view->shape.rank; d++)
        rank += view->parts[d].step != 0;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++)
        most = MAX(most, bir_pattern_of(program, &bir_outs(program, instr)[i])->rank);
    return MAX(rank - most, 0);
}

/* How much there is to read in the tile's accesses, in characters. */
static size_t clutter(emit_writer *w, const emit_tensor *tile, const emit_shape *shape) {
    size_t total = 0;
    for (const emit_use *use = tile->uses; use; use = use->next) {
        emit_view view;
        scratch_clear(&w->working);
        if (emit_find_view(w, shape, use, &view))
            total += strlen(emit_view_text(w, shape, use, &view)) +
                     DIMENSION_CLUTTER * (size_t)surplus_rank(w->program, use->instr, &view);
        else
            total += PATTERN_CLUTTER;
    }
    return total;
}

typedef struct {
    int64_t at[MOST_CUTS];
    int count;
} cut_list;

static void add_cut(cut_list *cuts, int64_t stride) {
    for (int i = 0; i < cuts->count; i++)
        if (cuts->at[i] == stride)
            return;
    if (stride > 1 && cuts->count < MOST_CUTS)
        cuts->at[cuts->count++] = stride;
}

/* The strides at which the tile's accesses move through it. */
static cut_list possible_cuts(emit_writer *w, const emit_tensor *tile) {
    cut_list cuts = {0};
    for (const emit_use *use = tile->uses; use; use = use->next) {
        const bir_pattern *pattern = bir_pattern_of(w->program, use->operand);
        for (int d = 1; d < pattern->rank; d++)
            add_cut(&cuts, pattern->dims[d].step);
        const linear *offset = emit_offset_of(w, use, NULL);
        LINEAR_FOREACH (term, offset)
            add_cut(&cuts, term->factor);
    }
    return cuts;
}

/* Whether the tile's own shape, which a rewrite may have left behind, still has its size. */
static bool authors_shape(const emit_writer *w, const emit_tensor *tile, emit_shape *shape) {
    size_t rank;
    const int64_t *sizes =
        bir_list(w->program, w->program->tensors.items[tile - w->tensors].shape, &rank);
    if (rank <= 2 || rank > MAX_TILE_RANK + 1 || sizes[0] != tile->shape.sizes[0])
        return false;
    *shape = (emit_shape){(int)rank, {sizes[0]}};
    int64_t elements = 1;
    for (size_t d = 1; d < rank; d++)
        elements *= shape->sizes[d] = sizes[d];
    return elements == tile->shape.sizes[1];
}

static void cut_for_plainness(emit_writer *w, emit_tensor *tile) {
    cut_list cuts = possible_cuts(w, tile);
    size_t least = cuts.count ? clutter(w, tile, &tile->shape) : 0;
    for (int rank = tile->shape.rank; rank == tile->shape.rank && rank < MAX_TILE_RANK; rank++) {
        emit_shape before = tile->shape;
        for (int i = 0; i < cuts.count; i++) {
            emit_shape candidate = before;
            size_t score =
                emit_cut(&candidate, 1, cuts.at[i]) ? clutter(w, tile, &candidate) : SIZE_MAX;
            if (score < least) {
                least = score;
                tile->shape = candidate;
            }
        }
    }
}

void emit_choose_shape(emit_writer *w, emit_tensor *tile) {
    emit_shape own;
    bool has_own = authors_shape(w, tile, &own);
    cut_for_plainness(w, tile);
    if (has_own && clutter(w, tile, &own) <= clutter(w, tile, &tile->shape))
        tile->shape = own;
}

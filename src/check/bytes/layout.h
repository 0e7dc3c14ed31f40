/* Turns the elements of an access into spans of its tensor, and back.
 *
 * A row of a tile is a partition. A placed tile counts rows and columns as its SBUF or PSUM does,
 * so that the sets of two such tiles can be compared. A tensor in DRAM is folded. */
#ifndef TRNTUNE_CHECK_BYTES_LAYOUT_H
#define TRNTUNE_CHECK_BYTES_LAYOUT_H

#include "bir/fold.h"
#include "check/bytes/mask.h"

typedef struct byte_layout {
    const bir_program *program;
    bir_pitch_vote *pitches; /* of each tensor */
    span_budget budget;
} byte_layout;

/* The budget is in proportion to the program. */
bool layout_open(byte_layout *layout, const bir_program *program);
void layout_close(byte_layout *layout);

/* These replace `bytes` with a sorted list. An access lies inside its tensor and has no index. A
 * NULL mask stands for all of its elements. */
void layout_tensor_bytes(byte_layout *layout, uint32_t tensor, span_list *bytes);
void layout_access_bytes(byte_layout *layout, const bir_operand *access, const element_mask *mask,
                         span_list *bytes);

/* Adds the elements of `access` that have a byte in the sorted `bytes`. */
void layout_find_elements(byte_layout *layout, const bir_operand *access, const span_list *bytes,
                          element_mask *mask);

#endif

/* An HLO module as it was written, unchecked: computations that call each other, tuples, and any
 * opcode. Each reader produces one, and hlo_flatten() turns it into a graph.
 *
 * Attributes have the names that HLO text gives them. The compound ones are taken apart:
 *   slice          slice_start, slice_limit, slice_stride
 *   padding        pad_low, pad_high, pad_interior
 *   window         window_size, window_stride, window_pad (low, high, low, ...),
 *                  window_lhs_dilate, window_rhs_dilate, window_rhs_reversal
 *   dim_labels     input_dims, output_dims (batch, feature, spatial ...),
 *                  kernel_dims (input feature, output feature, spatial ...)
 *   replica_groups ranks, with -1 after each group; and so are source_target_pairs */
#ifndef TRNTUNE_GRAPH_HLO_MODULE_H
#define TRNTUNE_GRAPH_HLO_MODULE_H

#include "graph/context.h"
#include "graph/scanner.h"

typedef enum { HLO_ARRAY, HLO_TUPLE, HLO_TOKEN, HLO_UNSUPPORTED } hlo_shape_kind;

typedef struct hlo_shape {
    hlo_shape_kind kind;
    uint32_t count; /* of a tuple's elements */
    struct hlo_shape *elements;
    graph_shape array;
    const graph_dims *layout; /* minor to major; NULL for row-major */
    const char *why;          /* what is unsupported; an error only if the value is needed */
} hlo_shape;

typedef struct hlo_attribute {
    const char *name;
    const char *text; /* a word or a string; NULL for integers */
    int64_t *values;
    size_t count;
    struct hlo_attribute *next;
} hlo_attribute;

typedef struct hlo_computation hlo_computation;

typedef struct hlo_instruction {
    const char *opcode;
    hlo_shape shape;
    uint32_t *operands; /* earlier instructions of the same computation */
    uint32_t operand_count, callee_count;
    hlo_computation **callees; /* a while has its body, then its condition */
    hlo_attribute *attributes;
    double *literal;        /* a constant's elements, or just one if they are all the same */
    uint64_t *long_literal; /* and their bits, if they are 64-bit integers */
    size_t literal_count;
    bool is_elided;    /* a constant that the dump left out */
    bool is_captured;  /* a nested StableHLO region reads it, by a "capture" instruction */
    graph_id stand_in; /* the parameter made for an elided constant, plus 1 */
    int64_t stack_frame;
    graph_origin origin; /* any string may be NULL */
    const char *at;
} hlo_instruction;

/* The shardings that StableHLO gives a function's arguments and results, as text or NULL. */
typedef enum { HLO_ARGUMENTS, HLO_RESULTS } hlo_side;
typedef struct {
    const char **shardings[2];
    size_t counts[2];
} hlo_signature;

struct hlo_computation {
    const char *name;
    uint32_t number;
    hlo_instruction **instructions;
    uint32_t count, root;
    hlo_signature signature;
    bool *is_live; /* by instruction; filled on first use */
    uint32_t parameter_count;
    double written_out; /* instructions, once its calls are inlined; 0 until they are counted */
};

typedef struct {
    int64_t file, line;
} hlo_file_location;

/* The caller gives up an array of a parameter. The two paths lead through tuples. */
typedef struct {
    int64_t parameter;
    graph_dims element, output;
    bool names_output; /* otherwise any result of its shape may take it */
} hlo_donation;

typedef struct hlo_module {
    graph_context *context;
    const char *name;
    int64_t replica_count, partition_count; /* 0 if the file does not say */
    int64_t devices;                        /* set by hlo_settle_devices() */
    const char **meshes;                    /* Shardy's, as text */
    size_t mesh_count;
    const char *format; /* "stablehlo", "text" or "protobuf" */
    hlo_computation *entry;
    hlo_computation **computations;
    uint32_t computation_count;
    hlo_donation *donations;
    size_t donation_count;
    graph_map *computation_keys, *instruction_keys;

    /* The tables that an instruction's stack_frame leads through. Their ids count from 1. */
    int64_t *frame_locations;
    hlo_file_location *locations;
    const char **files;
    size_t frame_count, location_count, file_count;
} hlo_module;

hlo_module *hlo_module_new(graph_context *context);
hlo_computation *hlo_computation_new(hlo_module *module, const char *name);

/* The computation with that name or id. It is empty until its definition has been read. */
hlo_computation *hlo_computation_for(hlo_module *module, const void *key, size_t size,
                                     const char *name);

/* Appends the instruction, and returns its index. */
uint32_t hlo_append(hlo_module *module, hlo_computation *computation, hlo_instruction *instruction);

/* The index of the instruction with that name or id, as a slot of graph_map_slot(). */
uint32_t *hlo_instruction_slot(hlo_module *module, const hlo_computation *computation,
                               const void *key, size_t size);

/* Fills in the origin's source file and line from the stack frame tables. */
void hlo_resolve_stack_frame(const hlo_module *module, int64_t frame, graph_origin *origin);

/* An array of the named type ("bf16"), or what stands for a token or an unknown type. */
hlo_shape hlo_shape_of_type(graph_context *context, const char *type);
void hlo_shape_add_dimension(hlo_shape *shape, int64_t size);
void hlo_shape_set_dynamic(hlo_shape *shape);

const hlo_attribute *hlo_find(const hlo_instruction *instruction, const char *name);
void hlo_set_text(graph_context *context, hlo_instruction *instruction, const char *name,
                  const char *text);
/* Keeps those in which Shardy's annotations travel through HLO. */
void hlo_set_frontend_attribute(hlo_module *module, hlo_instruction *instruction, const char *name,
                                const char *text);
/* Appends to the named list of integers. */
void hlo_add(graph_context *context, hlo_instruction *instruction, const char *name, int64_t value);

/* These append an element to a constant: the one that the scanner is at, or one with those bits. */
void hlo_scan_element(scanner *s, hlo_instruction *constant);
void hlo_add_element(graph_context *context, hlo_instruction *constant, uint64_t bits);

/* The readers, and what makes a graph of their result. */
typedef hlo_module *hlo_reader(graph_context *context);
hlo_reader hlo_read_text, hlo_read_proto, hlo_read_proto_text, hlo_read_stablehlo;
graph *hlo_flatten(hlo_module *module);

/* graph_read() with one reader, whatever the bytes look like. */
graph *graph_read_with(hlo_reader *reader, const char *file, const char *bytes, size_t size,
                       trn_error *error);

#endif

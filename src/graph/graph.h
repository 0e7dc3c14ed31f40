/* The tensor graph that every input format is read into: one flat array of single-result nodes.
 * Opcodes mean what they do in XLA (https://openxla.org/xla/operation_semantics), and every array
 * is row-major. A graph from graph_read() is in this normal form:
 *
 * - Nodes 0 .. parameter_count-1 are the parameters, in order. Every other node is needed by an
 *   output and comes after its operands. No two nodes compute the same expression.
 * - Calls, fusions, tuples, layouts and loops with a known trip count are gone.
 * - Shapes are checked, and no array is empty.
 * - Elementwise nodes, broadcasts, transposes, reverses, reduces, dots, top-ks, iotas and constants
 *   have no dimension of size 1, and nor have their operands. Reshapes add and drop such
 *   dimensions around the other nodes.
 * - There are no no-op nodes, and no reshape of a reshape, transpose of a transpose, slice of a
 *   slice or broadcast of a broadcast. A broadcast's `dimensions` increase.
 * - An array of one value is a broadcast of a scalar constant (graph_splat), and arithmetic on
 *   such arrays is folded. In a commutative node, a constant is the second operand.
 *   1 / (1 + exp(-x)) is a logistic, and a power of 2, 3, -1 or +-1/2 is written without one.
 *   A GELU that was written with erfc has erf.
 * - The same program gives the same nodes in the same order from any of the formats. */
#ifndef TRNTUNE_GRAPH_GRAPH_H
#define TRNTUNE_GRAPH_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GRAPH_MAX_RANK = 8,
    GRAPH_MAX_SPATIAL = 3, /* spatial dimensions of a convolution */
};

typedef uint32_t graph_id; /* an index into graph.nodes */
#define GRAPH_NONE UINT32_MAX

/* XLA's element types. No chip computes with those of 64 bits, or with the last four. */
typedef enum {
    GRAPH_PRED,
    GRAPH_S8,
    GRAPH_S16,
    GRAPH_S32,
    GRAPH_S64,
    GRAPH_U8,
    GRAPH_U16,
    GRAPH_U32,
    GRAPH_U64,
    GRAPH_F8E4M3,
    GRAPH_F8E4M3FN,
    GRAPH_F8E5M2,
    GRAPH_BF16,
    GRAPH_F16,
    GRAPH_F32,
    GRAPH_F64,
    GRAPH_S4,
    GRAPH_U4,
    GRAPH_F4E2M1FN,
    GRAPH_F8E8M0FNU,
    GRAPH_TYPE_COUNT
} graph_type;

typedef enum {
#define GRAPH_OPCODE(id, name, class, operands, types) GRAPH_##id,
#include "graph/opcodes.def"
#undef GRAPH_OPCODE
    GRAPH_OPCODE_COUNT
} graph_opcode;

typedef enum {
    GRAPH_CLASS_SOURCE,      /* no operands */
    GRAPH_CLASS_ELEMENTWISE, /* every operand has the result's dimensions */
    GRAPH_CLASS_MOVEMENT,    /* each element is a copy of one whose place is known statically */
    GRAPH_CLASS_INDEXED,     /* ... of one whose place is read from a tensor */
    GRAPH_CLASS_CONTRACTION,
    GRAPH_CLASS_REDUCTION,
    GRAPH_CLASS_COLLECTIVE,
    GRAPH_CLASS_KERNEL, /* what an NKI kernel gives, whose body is not in the graph */
} graph_class;

typedef enum { GRAPH_EQ, GRAPH_NE, GRAPH_LT, GRAPH_LE, GRAPH_GT, GRAPH_GE } graph_direction;

/* A short list of dimension numbers or sizes. Entries past `count` are 0. */
typedef struct {
    int count;
    int64_t at[GRAPH_MAX_RANK];
} graph_dims;

typedef struct {
    graph_type type;
    int rank;
    int64_t dims[GRAPH_MAX_RANK]; /* entries past `rank` are 0 */
} graph_shape;

/* The bounds of the elements that are not NaN. */
typedef struct {
    double low, high;
} graph_range;

/* One dimension of a sliding window. Padding may be negative. */
typedef struct {
    int64_t size, stride, pad_low, pad_high;
    int64_t base_dilation;   /* spreads the input out */
    int64_t window_dilation; /* spreads the window out */
} graph_window;

/* The result's dimensions are the batch ones, then the lhs's free ones, then the rhs's. There is
 * at least one contracting dimension. The operands have one type; the result may
 * differ. */
typedef struct {
    graph_dims lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
} graph_dot;

typedef struct {
    int spatial_count;
    int input_batch, input_feature, input_spatial[GRAPH_MAX_SPATIAL];
    int kernel_input, kernel_output, kernel_spatial[GRAPH_MAX_SPATIAL];
    int output_batch, output_feature, output_spatial[GRAPH_MAX_SPATIAL];
    int64_t feature_groups, batch_groups;
    graph_window window[GRAPH_MAX_SPATIAL];
} graph_convolution;

typedef struct {
    graph_dims start, limit, stride;
} graph_slice;

/* Operands: the array, and a scalar to pad with. Nothing is negative. */
typedef struct {
    graph_dims low, high, interior;
} graph_pad;

/* Gather(array, indices) and scatter(array, indices, updates) mirror each other. A gather clamps
 * its start indices; a scatter skips a window that is out of bounds. `indices` always has the
 * index vector as its last dimension, and there are no batching dimensions. */
typedef struct {
    graph_dims window_dims;    /* of the result or updates: XLA's offset_dims, update_window_dims */
    graph_dims collapsed_dims; /* of the array: collapsed_slice_dims, inserted_window_dims */
    graph_dims index_map;      /* the array's dimension for each entry of an index vector */
    graph_dims slice_sizes;    /* one for each of the array's dimensions */
    /* Of a scatter: windows that differ only along so many last batch dimensions never overlap. */
    int disjoint_dims;
} graph_indexing;

/* An all-gather, reduce-scatter or all-to-all splits and joins along the first dimension. */
typedef struct {
    int64_t group_size; /* ranks that take part; 0 if the file does not say */
    /* The groups, or a permute's (source, target) pairs, with -1 after each. There are none if the
     * file gives none. */
    const int64_t *ranks;
    size_t rank_count;
} graph_collective;

/* How an array lies over the devices. A graph's node is the block that one of them holds. */
typedef struct {
    graph_dims tiles;      /* how many blocks there are along each dimension */
    const int64_t *blocks; /* by rank: the number of its block, counted row-major */
} graph_sharding;

/* Where a node came from. No string is NULL; an unknown one is empty and an unknown line is 0. */
typedef struct {
    const char *name;        /* the instruction: "dot_general.3" */
    const char *op_name;     /* for the user: "jit(f)/mlp/dot_general" from metadata, else `name` */
    const char *variable;    /* a short identifier for its value: "weight", "scores" */
    const char *source_file; /* the user's own code, from metadata */
    int source_line;
    int line; /* in graph.file (0 for binary protobuf) */
    /* The node that a design knows this one as. A rewritten graph keeps those of its source. */
    graph_opcode opcode;
    graph_id number;
} graph_origin;

typedef struct {
    graph_opcode opcode;
    graph_shape shape;
    graph_range range;
    uint32_t operand_count;
    const graph_id *operands;

    /* How reduce, reduce-window, scatter, all-reduce and reduce-scatter combine two values: ADD,
     * MULTIPLY, MAXIMUM, MINIMUM, AND or OR. A reduction starts from, and pads with, the
     * combiner's identity (graph_identity). A scatter that overwrites has GRAPH_PARAMETER. */
    graph_opcode combiner;

    /* An iota has rank 1. Dynamic-slice takes (array, a scalar start per dimension), and
     * dynamic-update-slice (array, update, starts); both clamp. The top-k opcodes give the largest
     * shape.dims[rank-1] of the last dimension, descending, the lower index first among equals;
     * k is at least 2. Floats go in IEEE 754's total order: -NaN, -inf, -0, 0, inf, NaN.
     * A scaled dot is made only for lowering: see lower/accelerate/microscaling.h.
     * A recurrence takes (a, b, initial), and gives h[t] = a[t] * h[t - 1] + b[t] along the last
     * dimension, which `initial` lacks. It is of f32.
     * A barrier is its first operand, to be used only once its second has been computed. */
    union {
        int64_t parameter;         /* its number, which is also its id */
        const double *values;      /* constant: one per element, rounded to the type */
        graph_direction direction; /* compare */
        bool is_reversed;          /* recurrence: it runs from the last element to the first */
        /* broadcast: where each operand dimension goes. transpose: where each result dimension
         * comes from. reduce, reverse: which, increasing. concatenate: the one that is joined. */
        graph_dims dimensions;
        const graph_slice *slice;
        const graph_pad *pad;
        const graph_indexing *indexing; /* gather, scatter */
        const graph_dot *dot;
        const graph_convolution *convolution;
        const graph_window *window; /* reduce-window: one per dimension */
        graph_collective collective;
        const char *kernel; /* kernel-call, which is the kernel's first result: its name */
        int64_t result;     /* kernel-result: which further result of that call, from 1 */
    };

    uint32_t user_count; /* distinct nodes that read this one, in order; outputs are not counted */
    const graph_id *users;
    bool is_output;
    bool is_stored; /* what wrote the node out in others knows that it belongs in HBM */
    graph_origin origin;
} graph_node;

typedef struct graph {
    const char *name; /* the module's */
    const char *file; /* what it was read from, for messages */
    graph_node *nodes;
    uint32_t node_count;
    uint32_t parameter_count;
    /* The last parameters stand for this many constants whose values the dump left out. */
    uint32_t elided_constant_count;
    const graph_id *outputs; /* may repeat, and may name a parameter or a constant */
    uint32_t output_count;
    /* By output: the donated parameter, of the same shape, whose memory it takes; or GRAPH_NONE. */
    const graph_id *donors;
    bool is_revised;                 /* 0.1.0 may have given its file another fingerprint */
    bool assumes_trips;              /* a loop whose bound the data decide was given a trip count */
    uint64_t fingerprint;            /* of what is computed; names and origins do not count */
    int64_t devices;                 /* that run it together */
    const graph_sharding *shardings; /* of the parameters and then the outputs; or NULL */
    const struct graph *source;      /* the graph as it was read, if this is a rewriting of it */
    struct arena *memory;
} graph;

void graph_free(graph *g);

const char *graph_opcode_name(graph_opcode opcode); /* HLO's: "dynamic-slice" */
graph_class graph_opcode_class(graph_opcode opcode);

const char *graph_type_name(graph_type type); /* HLO's: "bf16", "s32", "pred" */
int graph_type_bytes(graph_type type);        /* of an element in memory, which is at least one */
int graph_type_bits(graph_type type);
/* The type that its elements have in memory: itself, or for the last four types one of a byte.
 * That holds the same values, but for f8e8m0fnu, whose bits are a u8. */
graph_type graph_type_holder(graph_type type);
bool graph_type_is_float(graph_type type);
bool graph_type_is_signed(graph_type type); /* a signed integer */
bool graph_type_is_long(graph_type type);   /* a 64-bit integer */

int64_t graph_shape_elements(const graph_shape *shape);
int64_t graph_shape_bytes(const graph_shape *shape);
bool graph_dims_contain(const graph_dims *dims, int64_t value);

static inline const graph_node *graph_operand(const graph *g, const graph_node *node, uint32_t i) {
    return &g->nodes[node->operands[i]];
}

/* Whether its elements are just those of its first operand, in other places. */
bool graph_is_view(const graph_node *node);

/* How many of its operands, from the first, the node's value depends on. */
static inline uint32_t graph_inputs_of(const graph_node *node) {
    return node->opcode == GRAPH_BARRIER ? 1 : node->operand_count;
}

/* Whether every element of the node is one known value, and which. */
bool graph_splat(const graph *g, graph_id id, double *value);

/* A reduce-window whose windows all reach one end of their row, as JAX writes a cumulative sum. */
typedef struct {
    int dimension; /* -1 for any other node */
    bool is_reversed;
} graph_scan;
graph_scan graph_scan_of(const graph_node *node);

/* The value that `combiner` leaves others unchanged with: 0 for ADD, -inf for a float MAXIMUM. */
double graph_identity(graph_opcode combiner, graph_type type);

/* One element of an elementwise node from its operands' elements, rounded to the node's type. */
double graph_evaluate(const graph *g, const graph_node *node, const double *operands);

#endif

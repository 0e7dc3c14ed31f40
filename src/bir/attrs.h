/* The fields that say what an opcode does. Zero is the default of each. */
#ifndef TRNTUNE_BIR_ATTRS_H
#define TRNTUNE_BIR_ATTRS_H

#include <stdbool.h>
#include <stdint.h>

/* Each list is X(enumerator, name in BIR). */
/* clang-format off */
#define BIR_ALU_OPS(X) \
    X(BYPASS, "bypass") X(ADD, "add") X(SUBTRACT, "subtract") X(MULTIPLY, "mult") \
    X(DIVIDE, "divide") X(MAX, "max") X(MIN, "min") X(POW, "pow") X(MOD, "mod") X(ABS, "abs") \
    X(ABS_MAX, "abs_max") X(ABS_MIN, "abs_min") X(RSQRT, "rsqrt") X(AVERAGE, "average") \
    X(EQ, "is_equal") X(NE, "not_equal") X(GT, "is_gt") X(GE, "is_ge") X(LT, "is_lt") \
    X(LE, "is_le") X(LOGICAL_AND, "logical_and") X(LOGICAL_OR, "logical_or") \
    X(LOGICAL_XOR, "logical_xor") X(BITWISE_AND, "bitwise_and") X(BITWISE_OR, "bitwise_or") \
    X(BITWISE_XOR, "bitwise_xor") X(BITWISE_NOT, "bitwise_not") \
    X(SHIFT_LEFT, "logical_shift_left") X(SHIFT_RIGHT, "logical_shift_right") \
    X(SHIFT_RIGHT_SIGNED, "arith_shift_right")

#define BIR_FUNCS(X) \
    X(IDENTITY, "Identity") X(COPY, "Copy") X(RELU, "Relu") X(PRELU, "Prelu") X(EXP, "Exp") \
    X(LOG, "Ln") X(TANH, "Tanh") X(SIGMOID, "Sigmoid") X(SILU, "Silu") X(GELU, "Gelu") \
    X(GELU_TANH, "Gelu_apprx_tanh") X(GELU_SIGMOID, "Gelu_apprx_sigmoid") \
    X(GELU_DX, "Derivative_Gelu") X(SILU_DX, "Derivative_silu") X(ERF, "Erf") \
    X(ERF_DX, "Derivative_Erf") X(SOFTPLUS, "Softplus") X(MISH, "Mish") X(SQUARE, "Square") \
    X(SQRT, "Sqrt") X(RSQRT, "Rsqrt") X(RECIPROCAL, "Reciprocal") X(SIN, "Sin") \
    X(ARCTAN, "Arctan") X(ABS, "Abs") X(SIGN, "Sign") \
    X(GELU_SIGMOID_DX, "Derivative_Gelu_apprx_sigmoid")

#define BIR_AXES(A) \
    A(X, "X") A(XY, "XY") A(XYZ, "XYZ") A(XYZW, "XYZW") A(XYZWC, "XYZWC") A(C, "C")

#define BIR_ACC_MODES(X) \
    X(IDLE, "Idle") X(ZERO, "Zero") X(ACCUMULATE, "Accumulate") \
    X(ZERO_ACCUMULATE, "ZeroAccumulate") X(ADD_ACCUMULATE, "AddAccumulate") \
    X(LOAD_ACCUMULATE, "LoadAccumulate")

#define BIR_PERF_MODES(X) \
    X(NONE, "None") X(DOUBLE_ROW, "DoubleRow") X(DOUBLE_COLUMN, "DoubleColumn") \
    X(DOUBLE_PIXEL, "DoublePixel")

#define BIR_DGE_TYPES(X) \
    X(UNASSIGNED, "Unassigned") X(NONE, "None") X(SOFTWARE, "SWDGE") X(HARDWARE, "HWDGE")

#define BIR_DMA_MODES(X) \
    X(COPY, "Copy") X(TRANSPOSE, "Transpose") X(CCE, "CCE") X(REPLICATE, "Replicate")

#define BIR_COLLECTIVES(X) \
    X(ALL_REDUCE, "AllReduce") X(REDUCE_SCATTER, "ReduceScatter") X(ALL_GATHER, "AllGather") \
    X(ALL_TO_ALL, "AllToAll") X(SEND_RECV, "SendRecv") X(PERMUTE, "Permute")

#define BIR_ENUM(type, LIST, ROW, COUNT) \
    typedef enum type { LIST(ROW) COUNT } type; \
    extern const char *const type##_names[COUNT]

#define BIR_ALU_ROW(id, name) BIR_ALU_##id,
#define BIR_FUNC_ROW(id, name) BIR_FUNC_##id,
#define BIR_AXIS_ROW(id, name) BIR_AXIS_##id,
#define BIR_ACC_ROW(id, name) BIR_ACC_##id,
#define BIR_PERF_ROW(id, name) BIR_PERF_##id,
#define BIR_DGE_ROW(id, name) BIR_DGE_##id,
#define BIR_DMA_ROW(id, name) BIR_DMA_##id,
#define BIR_CC_ROW(id, name) BIR_CC_##id,
/* clang-format on */

BIR_ENUM(bir_alu, BIR_ALU_OPS, BIR_ALU_ROW, BIR_ALU_COUNT);
BIR_ENUM(bir_func, BIR_FUNCS, BIR_FUNC_ROW, BIR_FUNC_COUNT);
BIR_ENUM(bir_axis, BIR_AXES, BIR_AXIS_ROW, BIR_AXIS_COUNT);
BIR_ENUM(bir_acc, BIR_ACC_MODES, BIR_ACC_ROW, BIR_ACC_COUNT);
BIR_ENUM(bir_perf_mode, BIR_PERF_MODES, BIR_PERF_ROW, BIR_PERF_COUNT);
BIR_ENUM(bir_dge, BIR_DGE_TYPES, BIR_DGE_ROW, BIR_DGE_COUNT);
BIR_ENUM(bir_dma_mode, BIR_DMA_MODES, BIR_DMA_ROW, BIR_DMA_COUNT);
BIR_ENUM(bir_collective, BIR_COLLECTIVES, BIR_CC_ROW, BIR_CC_COUNT);

/* A matmul's accumulation_flag. In a loop program it may be 0, and the backend decides: the first
 * matmul into a part of a tile starts, and later ones add. */
enum {
    BIR_ACCUMULATION_START = 1, /* overwrite */
    BIR_ACCUMULATION_STOP = 2,  /* the last of its group */
    BIR_ACCUMULATION_ADD = 4
};

/* Interned byte by byte, so it must hold no padding. */
typedef struct bir_attrs {
    double alpha; /* the slope of Prelu */
    int64_t channel_multiplier;
    /* A list: the [step, count] pairs of an iota, the mask of a shuffle, the DMABlocks of a
     * trigger (as instruction indices), or replica groups, each ended by -1. */
    uint32_t list;
    uint32_t body;   /* the first block of a loop or DMABlock */
    uint32_t text;   /* a string: a DMA's queue, a Call's target, an unknown opcode's name */
    uint32_t number; /* the opcode's one integer, as bir/opcode.h says */
    uint8_t op0, op1, reduce_op; /* bir_alu */
    uint8_t func;                /* bir_func */
    uint8_t axis;                /* bir_axis */
    uint8_t acc;                 /* bir_acc: the engine's running reduction */
    uint8_t accumulation;
    uint8_t perf_mode;  /* bir_perf_mode */
    uint8_t dge;        /* bir_dge */
    uint8_t dma_mode;   /* bir_dma_mode */
    uint8_t collective; /* bir_collective */
    uint8_t stream_id;
    uint8_t tile_size[2], tile_position[2]; /* rows and columns of the PE array; size 0 is all */
    bool reverse0, reverse1;                /* swap the operands of op0, of op1 */
    bool negate;
    bool is_transpose;
    bool is_scalar_tensor_tensor, is_tensor_tensor_scan;
    bool is_local;
    bool is_spill; /* the backend added it, to free SBUF or PSUM */
    bool reverse_predicate;
    bool skip_out_of_bounds; /* an index outside its tensor skips the row, and is no error */
    bool is_moving_onezero, is_stationary_onezero;
    bool keep_order;   /* the scheduler keeps such instructions of an engine in program order */
    bool is_inexact;   /* a file gave one of these fields a value that they cannot hold */
    bool is_expansion; /* part of what a front end chose for a higher operation */
    uint8_t unused;
} bir_attrs;

_Static_assert(sizeof(bir_attrs) == 64, "bir_attrs must hold no padding");

#endif

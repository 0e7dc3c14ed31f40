/* The opcodes, from opcodes.def.
 *
 * The operands of those that trntune's own front ends make. A `scalar` is an immediate, an
 * expression or a [P, 1] access. Operands in brackets may be left out.
 *
 *   Load, Save, DMACopy   dst <- src, in element order. dma_mode Transpose: dst[f, m, p] =
 *                         src[p, m, f], p and f being the two first dims. CCE: src0 op0 src1 ...
 *   Matmult               psum <- moving [K, N], stationary [K, M], as `accumulation` says.
 *                         DoubleRow: [K, 2, N] and [K, 2, M]. is_transpose: [F, P] <- data [P, F]
 *   MatmultMx             psum <- moving, stationary, moving scale, stationary scale
 *   QuantizeMx            dst, scale <- src
 *   Activation            dst [, reduced] <- data [, bias [, scale]]: func(data * scale + bias)
 *   Exponential           dst [, reduced] <- data, scalar: exp(data - scalar)
 *   TensorScalarPtr       dst [, reduced] <- data, scalar0 [, scalar1]: (data op0 s0) op1 s1.
 *                         is_scalar_tensor_tensor: s1 is a whole tile. is_tensor_tensor_scan:
 *                         data0, initial, data1; dst[i] = (data0[i] op0 dst[i - 1]) op1 data1[i]
 *   TensorScalarCache     dst <- data, scalar: the running reduce_op of (data op0 scalar)
 *   TensorTensor          dst <- a, b: a op0 b. A step of 0 broadcasts along a free axis
 *   TensorReduce          dst <- data: op0 over the innermost `axis` dims, or the partitions
 *   TensorCopy, Reciprocal       dst <- src; so too TensorCopyDynamicSrc and -Dst, with an index
 *   StreamTranspose       dst <- src: each block of 32 by 32 is transposed
 *   StreamShuffle         dst <- src: row i of each quadrant is row list[i]; 255 keeps it
 *   Memset                dst <- scalar
 *   Iota                  dst <- base: base + channel_multiplier * p + sum(step * i) over `list`
 *   TensorScalarAffineSelect   dst <- data, base, fill: data where (that iota) op0 0, else fill
 *   RangeSelect           dst [, reduced] <- data, bound0, bound1, start, fill: data where
 *                         (start + i) op0 bound0 and (start + i) op1 bound1, else fill
 *   Select                dst [, reduced] <- predicate, on_true, on_false; either may be a scalar
 *   CopyPredicated        dst <- src, predicate: dst keeps its value where the predicate is 0
 *   BNStats, BNStatsAggregate, Max (the largest 8), GetSequenceBounds     dst <- data
 *   MaxIndex              indices <- data, values
 *   MatchReplace, MaxIndexAndMatchReplace       dst [, indices] <- data, values, scalar
 *   Gather                dst <- data, indices: within each partition
 *   IndirectCopy          dst <- data, indices: `number` elements from each index that a group of
 *                         16 partitions holds
 *   NonzeroWithCount      dst <- data, first index, padding
 *   TopK                  values, indices [P, K] <- data: the largest K, rising, of the first
 *                         `number` in each 16 partitions. Element i lies at [i % 16, i / 16]
 *   Dropout               dst <- data, probability
 *   Rng, Rand2            dst <- [least, most]: random bits, or uniform numbers
 *   RegisterMove, TensorLoad, TensorSave        dst <- scalar. A register is a [1, 1] tensor
 *   RegisterAlu           dst <- register, scalar
 *   AllEngineBarrier      <- [register, scalar]: with these, the branch of a run-time loop that was
 *                         unrolled on the assumption (register op0 scalar). `number` counts the
 *                         entries into the loops of its line
 *   CoreBarrier           [data] <- [data]: the n-th of each core wait for one another
 *   CollectiveCompute     dst <- src: op0 reduces, `list` holds the replica groups, and `number`
 *                         is the dim of the operand that is split or joined. A local SendRecv
 *                         is between cores: the n-th of each meet, and dst <- src of core `number`
 *   Loop                  runs the block `body`
 *   Declare               outs[0] names a tensor: from here on the name means a fresh instance
 *
 * `reduced` is [P, 1]: reduce_op over the free axes of the result. With an `acc` other than Idle,
 * that goes into the engine's registers, and `reduced` is a copy of them, as it is when there is no
 * reduce_op. LoadAccumulate first sets them from one more input, the last.
 *
 * In a foreign program, `number` holds latency_estimate, act_func_set_id, compress_ratio or
 * peer_id. */
#ifndef TRNTUNE_BIR_OPCODE_H
#define TRNTUNE_BIR_OPCODE_H

#include "target/target.h"

typedef enum bir_opcode {
#define X(id, ...) BIR_OP_##id,
#include "bir/opcodes.def"
#undef X
    BIR_OPCODE_COUNT
} bir_opcode;

typedef enum bir_opcode_class {
    BIR_IS_COMPUTE,
    BIR_IS_MATMUL,
    BIR_IS_DMA,
    BIR_IS_DESCRIPTOR, /* one transfer of a DMABlock */
    BIR_IS_COLLECTIVE,
    BIR_IS_LOOP,
    BIR_IS_CONTROL, /* branches, barriers, registers and markers */
    BIR_IS_OPAQUE   /* work that the program does not describe */
} bir_opcode_class;

typedef struct bir_opcode_info {
    const char *name;
    bir_opcode_class class;
    uint32_t engines; /* bit n: engine n can run it */
} bir_opcode_info;

extern const bir_opcode_info bir_opcodes[BIR_OPCODE_COUNT];

/* BIR_OP_UNKNOWN if there is none of that name. */
bir_opcode bir_opcode_find(const char *name);

#endif

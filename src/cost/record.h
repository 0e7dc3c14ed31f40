/* What an oracle says about one instruction, and about a chip. The timing engine reads only this.
 *
 *     start                     next can issue           result is there
 *       |------- issue_ns ------------|                        |
 *       |------------------------ latency_ns ------------------|
 */
#ifndef TRNTUNE_COST_RECORD_H
#define TRNTUNE_COST_RECORD_H

#include "target/target.h"

/* A core's timelines are its engines, by their codes, and then the collective streams. */
enum {
    COST_STREAMS = 4,
    COST_FIRST_STREAM = ENGINE_COUNT,
    COST_TIMELINES = COST_FIRST_STREAM + COST_STREAMS,
    COST_QUEUES = 13,
    COST_ARRAY_TILES = 16 /* of 32 x 32, in the tensor engine */
};

typedef enum cost_trait {
    COST_TRIGGER = 1,    /* a DMATrigger */
    COST_TRIGGERED = 2,  /* the last transfer of a trigger; it joins `queue` */
    COST_COLLECTIVE = 4, /* a CollectiveCompute */
    COST_MATMUL = 8,
    COST_GUESSED = 16, /* no published figure stands behind the price */
    COST_UNPRICED = 32 /* it does work, but the model has no price for it */
} cost_trait;

/* What makes a DMA's descriptors at run time. */
typedef enum cost_descriptor_unit {
    COST_DESCRIPTORS_NONE,
    COST_DESCRIPTORS_POOL,        /* GpSimd, which does nothing else meanwhile */
    COST_DESCRIPTORS_QUEUE,       /* the sync engine's triggers, or its hardware generator */
    COST_DESCRIPTORS_SECOND_QUEUE /* the scalar engine's hardware generator */
} cost_descriptor_unit;

/* There is one for each instruction, so it stays small. */
typedef struct cost_record {
    uint32_t latency_ns;
    uint32_t issue_ns;
    uint32_t descriptor_ns; /* paid on descriptor_unit before a transfer */
    uint32_t setup_key;     /* what the engine must hold (weights, a table); 0 for nothing */
    uint16_t setup_ns;      /* paid first if the engine holds another key */
    uint16_t dma_engines;   /* bit n: DMA engine n is held for issue_ns */
    /* Of a matmul on part of the array, a bit for each tile; else 0. It holds those for all of its
     * columns, and issue_ns is its share of that time. */
    uint16_t array_tiles;
    uint8_t descriptor_unit;
    uint8_t timeline;
    uint8_t traits;                    /* cost_trait bits */
    uint8_t queue;                     /* of a trigger and its transfer */
    uint8_t banks_read, banks_written; /* bit n: PSUM bank n; all, for a tile with no address */
} cost_record;

/* What holds for a whole program. */
typedef struct cost_rules {
    /* The vendor's placement rules and shortcuts: a loop body is timed once, and a block ends with
     * the last event of a timeline rather than the latest. */
    bool vendor;
    bool shared_ports;
    uint32_t launch_ns;    /* before the first instruction */
    uint32_t profiler_ns;  /* what a profile would add to that; no prediction includes it */
    uint32_t semaphore_ns; /* on an edge between timelines */
    uint32_t ramp_ns;      /* of work, before the tensor engine reaches its full speed */
} cost_rules;

#endif

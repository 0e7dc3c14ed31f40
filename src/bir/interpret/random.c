/* Each engine has a generator for each partition. The numbers are not the chip's, but they behave
 * as its do: the same seed gives the same ones again, and a saved state can be restored. */
#include "base/rng.h"
#include "bir/interpret/arithmetic.h"
#include "bir/interpret/semantics.h"

static rng *generator_of(const machine *chip, size_t row) {
    engine unit = chip->instr->engine == ENGINE_POOL ? ENGINE_POOL : ENGINE_DVE;
    return &chip->core->generators[unit][row % TARGET_PARTITIONS];
}

void run_dropout(machine *chip) {
    tile data = machine_read(chip, &chip->ins[0]), chance = machine_read(chip, &chip->ins[1]);
    FOR_EACH_ELEMENT(data) {
        if (rng_unit(generator_of(chip, row)) < tile_at(chance, row, 0))
            tile_row(data, row)[column] = 0;
    }
    machine_write(chip, chip->outs, data);
}

static void write_bits(machine *chip, tile words) {
    bir_operand out = machine_as_bits(chip->outs[0]);
    FOR_EACH_ELEMENT(words) {
        tile_row(words, row)[column] = alu_wrap(out.dtype, tile_at(words, row, column));
    }
    machine_write(chip, &out, words);
}

void run_random(machine *chip) {
    tile result = machine_blank(chip, chip->outs);
    if (chip->instr->in_count < 2) {
        FOR_EACH_ELEMENT(result) {
            tile_row(result, row)[column] = (uint32_t)rng_next(generator_of(chip, row));
        }
        write_bits(chip, result);
        return;
    }
    tile least = machine_read(chip, &chip->ins[0]), most = machine_read(chip, &chip->ins[1]);
    FOR_EACH_ELEMENT(result) {
        double low = tile_at(least, row, 0), high = tile_at(most, row, 0);
        tile_row(result, row)[column] = low + (high - low) * rng_unit(generator_of(chip, row));
    }
    machine_write(chip, chip->outs, result);
}

/* A state is its two words, and then zeros. */
void run_get_random_state(machine *chip) {
    tile words = machine_blank(chip, chip->outs);
    FOR_EACH_ELEMENT(words) {
        uint64_t state = generator_of(chip, row)->state;
        tile_row(words, row)[column] = column < 2 ? (uint32_t)(state >> 32 * column) : 0;
    }
    write_bits(chip, words);
}

static uint64_t state_from(const double *words, size_t count) {
    uint64_t state = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = (uint64_t)alu_wrap(BIR_UINT32, words[i]);
        state ^= i < 2 ? word << 32 * i : word ? hash_mix(word, i) : 0;
    }
    return state;
}

/* A single seed starts every partition's generator, each differently. */
void run_set_random_state(machine *chip) {
    if (chip->instr->in_count == 0)
        return;
    bir_operand seeds = machine_as_bits(chip->ins[0]);
    tile words = machine_read(chip, &seeds);
    bool is_single = words.rows * words.columns == 1;
    for (size_t row = 0; row < (is_single ? TARGET_PARTITIONS : words.rows); row++) {
        uint64_t state = state_from(tile_row(words, row), words.columns);
        generator_of(chip, row)->state = is_single ? hash_mix(state, row) : state;
    }
}

#include "sim/windows.h"

#include "base/numeric.h"

bool sim_windows_open(simulation *sim) {
    const bir_program *program = sim->program;
    uint32_t last = 0;
    for (uint32_t id = 0; id < intern_count(&program->sources); id++)
        last = MAX(last, bir_source_at(program, id)->window);
    if (!last)
        return true;
    sim->window_count = last + 1;
    if (!(sim->windows = calloc(sim->window_count, sizeof *sim->windows)))
        return false;
    for (uint32_t id = 0; id < intern_count(&program->sources); id++)
        sim->windows[bir_source_at(program, id)->window].weight = bir_source_weight(program, id);
    return true;
}

/* Window 0 is the launch. */
void sim_windows_measure(const simulation *sim) {
    sim_window *windows = sim->windows;
    if (!sim->window_count)
        return;
    for (uint32_t i = 0; i < sim->window_count; i++)
        windows[i].end = 0;
    for (uint32_t step = 0; step < sim->order.count; step++) {
        sim_window *own =
            &windows[bir_source_at(sim->program, sim_instr(sim, step)->source)->window];
        own->end = MAX(own->end, sim_event_end(&sim->events[step]));
    }
    windows->end = windows->whole_end = sim->oracle->rules.launch_ns;
    for (sim_window *own = windows + 1; own < windows + sim->window_count; own++) {
        own->end = MAX(own->end, own[-1].end);
        own->whole_end = own[-1].whole_end + (own->end - own[-1].end) * own->weight;
    }
}

uint64_t sim_whole_time(const simulation *sim, uint64_t time) {
    if (!sim->window_count)
        return time;
    size_t low = 0;
    for (size_t high = sim->window_count - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sim->windows[middle].end < time)
            low = middle + 1;
        else
            high = middle;
    }
    const sim_window *own = &sim->windows[low];
    return time > own->end ? own->whole_end + (time - own->end)
                           : own->whole_end - (own->end - time) * own->weight;
}

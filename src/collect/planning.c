#include "collect/planning.h"

#include "collect/cpu_events.h"
#include "collect/sampler_choice.h"

int planning_run(struct plan *plan, struct layout *layout, const struct live_options *options,
                 const struct cpuset *online, struct failure *failure)
{
    struct plan_request request = {
        .sysfs = options->sysfs,
        .procfs = options->procfs,
        .cpus = online,
        .events = options->events,
        .topdown_level = options->topdown_level,
        .topdown_method = options->topdown_method,
        .user_only = options->user_only,
        .kernel_only = options->kernel_only,
    };

    if (options->target.some_cpus) {
        cpuset_for_each(cpu, &options->target.cpus)
            if (!cpuset_has(online, cpu))
                return fail(failure, ENODEV, "CPU %d isn't online; 'lscpu' lists those that are",
                            cpu);
    }
    layout->cpu_count = cpuset_count(online);

    /* Trying groups takes descriptors too, so first raise the limit for a plan of nothing. */
    struct failure too_early;

    cpu_events_reserve(plan, online, &too_early);

    struct sampler_room room = sampler_room_hold(options->sampling, options, online);

    request.beside_sampling = room.holds_counter;
    int error = plan_make(plan, layout, &request, failure);

    sampler_room_release(&room);
    return error ? error : cpu_events_reserve(plan, online, failure);
}

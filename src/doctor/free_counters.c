#include "doctor/free_counters.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "doctor/holders.h"

#define MAX_NAMED_HOLDERS 4

/* The counters that can count one event. */
struct stock {
    size_t total, free;
    bool total_known;
};

/* What stands between the total and the free ones. */
struct shortage {
    struct stock general;
    size_t held; /* the fixed counter for cycles included */
    bool watchdog;
};

/* The kernel refuses a group that an empty PMU couldn't hold, and starves one that doesn't fit
 * beside others. RISC-V's driver refuses none. */
static struct stock take_stock(const char *name, const struct event_context *context,
                               struct trial *trial)
{
    struct trial_group group = {0};
    struct stock stock = {0};
    struct event event;

    event_resolve_name(&event, name, context);
    while (!stock.total_known && group.count < TRIAL_MAX_EVENTS) {
        group.attrs[group.count++] = &event.attr;

        enum trial_result result = trial_run(trial, &group, NULL);
        if (result == TRIAL_REFUSED || result == TRIAL_ABSENT)
            stock.total_known = true;
        else if (result == TRIAL_STARVED)
            stock.total++;
        else
            stock.free = ++stock.total;
    }
    if (!stock.total_known)
        stock.total = stock.free;
    return stock;
}

/* No PMU has a fixed counter for the first two, but POWER ties each branch event to one counter.
 * Any PMU can count the last. */
static struct stock take_general_stock(const struct event_context *context, struct trial *trial)
{
    struct stock branches = take_stock("branch-misses", context, trial);
    struct stock fetches = take_stock("L1-icache-loads", context, trial);

    if (fetches.total > branches.total)
        return fetches;
    return branches.total ? branches : take_stock("instructions", context, trial);
}

static struct shortage find_shortage(const struct event_context *context, struct trial *trial)
{
    struct stock general = take_general_stock(context, trial);
    struct stock cycles = take_stock("cycles", context, trial);
    size_t held = general.total - general.free, held_for_cycles = cycles.total - cycles.free;

    /* The sysctl is also on where the watchdog runs from a timer, as on POWER and most Arm servers.
     */
    return (struct shortage){general, held > held_for_cycles ? held : held_for_cycles,
                             held_for_cycles && machine_has_nmi_watchdog(context->machine)};
}

static bool has_unseen_holder(const struct shortage *shortage, const struct check *check)
{
    return !check->holder_count && shortage->held > shortage->watchdog;
}

static void describe_stock(char **text, const struct shortage *shortage)
{
    const struct stock *general = &shortage->general;

    if (!general->total_known)
        text_append(text, "", "%zu free, and the driver doesn't say how many there are",
                    general->free);
    else
        text_append(text, "", "%zu of %zu general counters are free", general->free,
                    general->total);
    if (shortage->held > general->total - general->free)
        text_append(text, "", ", and the fixed one for cycles is taken");
}

static void describe_holders(char **text, const struct shortage *shortage,
                             const struct check *check)
{
    if (shortage->watchdog)
        text_append(
            text, "", ". The NMI watchdog %sholds %s", check->holder_count ? "probably " : "",
            shortage->held == 1 && shortage->general.free == shortage->general.total ? "it"
                                                                                     : "one");
    if (has_unseen_holder(shortage, check))
        text_append(
            text, "",
            ". The holder of the rest isn't visible here, and may be in another container, a "
            "virtual machine or the kernel");
    for (size_t i = 0; i < check->holder_count && i < MAX_NAMED_HOLDERS; i++)
        text_append(text, "", "%s%s (PID %d)", i ? ", " : ". Perf events are open in ",
                    check->holders[i].comm, check->holders[i].pid);
    if (check->holder_count > MAX_NAMED_HOLDERS)
        text_append(text, "", " and %zu more", check->holder_count - MAX_NAMED_HOLDERS);
}

static void advise(const struct shortage *shortage, struct check *check)
{
    size_t bpfpmus = 0;

    for (size_t i = 0; i < check->holder_count; i++)
        bpfpmus += !strcmp(check->holders[i].comm, "bpfpmu");
    if (bpfpmus)
        text_append(&check->remedy, "; ",
                    "stop the other bpfpmu, or start it with --leave-counters N");
    if (check->holder_count > bpfpmus)
        text_append(&check->remedy, "; ", "stop the programs that are counting");
    else if (has_unseen_holder(shortage, check) || (!shortage->held && !check->holder_count))
        text_append(&check->remedy, "; ",
                    "if other programs are counting, such as perf, stop them");
    if (shortage->watchdog)
        text_append(&check->remedy, "; ", "sysctl kernel.nmi_watchdog=0");
}

bool free_counters_check(struct diagnosis *diagnosis, const struct event_context *context,
                         struct trial *trial)
{
    struct shortage shortage = find_shortage(context, trial);
    const struct stock *general = &shortage.general;
    enum check_status status = !general->free                           ? CHECK_MISSING
                               : shortage.held || !general->total_known ? CHECK_LIMITED
                                                                        : CHECK_OK;
    struct check *check =
        diagnosis_add(diagnosis, "counters", context->core->pmu.name, status, "%s", "");

    check->value = (long)general->free;
    check->total = general->total_known ? (long)general->total : -1;
    if (status != CHECK_OK) {
        holders_find(check, context->machine->procfs);
        advise(&shortage, check);
    }
    describe_stock(&check->detail, &shortage);
    describe_holders(&check->detail, &shortage, check);
    return shortage.held || !general->free;
}

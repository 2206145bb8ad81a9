#include "analysis/sleep_cause.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/memory.h"

const char *const sleep_cause_names[] = {
    [SLEEP_PAGE_FAULT] = "page fault",
    [SLEEP_CHILD] = "child",
    [SLEEP_CONDITION] = "condition",
    [SLEEP_LOCK] = "lock",
    [SLEEP_TIMER] = "timer",
    [SLEEP_PIPE] = "pipe",
    [SLEEP_POLL] = "poll",
    [SLEEP_NETWORK] = "network",
    [SLEEP_DISK] = "disk",
    [SLEEP_SIGNAL] = "signal",
    [SLEEP_TERMINAL] = "terminal",
    [SLEEP_OTHER] = "other",
};

enum rule_trait {
    IN_USER_MODE = 1 << 0, /* and above a futex; the other rules are of the kernel's functions */
    IF_BLOCKED = 1 << 1,
    FOR_WORK = 1 << 2,
    IS_FUTEX = 1 << 3,
};

/* The first rule that any frame matches counts. The patterns are extended ones of fnmatch(3). */
static const struct rule {
    enum sleep_cause cause;
    unsigned traits;
    const char *pattern;
} rules[] = {
    {SLEEP_PAGE_FAULT, 0, "@(*handle_mm_fault|*do_page_fault|do_user_addr_fault|exc_page_fault)"},
    /* Runtimes build these locks from conditions and semaphores. */
    {SLEEP_LOCK, IN_USER_MODE,
     "@(take_gil|lock_PyThread_acquire_lock|*ObjectMonitor::*[Ee]nter*|LWLockAcquire*)"},
    {SLEEP_LOCK, 0, "futex_lock_pi"},
    {SLEEP_CHILD, IN_USER_MODE | FOR_WORK, "@(*pthread_*join*|std::thread::join|*::Thread::join)"},
    {SLEEP_CONDITION, IN_USER_MODE | FOR_WORK,
     "@(*pthread_cond_*wait*|*sem_*wait*|*pthread_barrier_wait|*Condvar::wait*|*Parker::park*|"
     "runtime.note*sleep*|gomp_*barrier_wait*)"},
    {SLEEP_LOCK, IS_FUTEX, "@(*futex_wait*|futex_lock_pi|futex_do_wait|do_futex|*sys_futex*)"},
    {SLEEP_LOCK, 0,
     "@(*mutex_lock*|rwsem_down*|down_read*|down_write*|__down*|*flock*|*locks_lock*|fcntl_setlk*|"
     "do_lock_file_wait|*do_semtimedop)"},
    {SLEEP_CHILD, FOR_WORK, "@(do_wait|kernel_wait*|wait_for_vfork_done|kernel_clone)"},
    {SLEEP_TIMER, 0, "@(*nanosleep*|common_nsleep*|timerfd_read*|msleep*)"},
    {SLEEP_PIPE, 0, "@(*pipe_read|*pipe_write|pipe_wait*|fifo_open)"},
    {SLEEP_POLL, FOR_WORK,
     "@(ep_poll|do_epoll_*wait*|do_sys_poll|do_poll*|do_restart_poll|do_select|core_sys_select|"
     "io_cqring_wait*|eventfd_read|inotify_read)"},
    {SLEEP_NETWORK, FOR_WORK, "@(inet_csk_accept|unix_accept)"},
    {SLEEP_NETWORK, 0,
     "@(tcp_*|udp_*|udpv6_*|unix_*|sock_*|sk_*wait*|inet_*|__skb_*|netlink_*|rpc_wait*)"},
    {SLEEP_DISK, IF_BLOCKED,
     "@(io_schedule*|*fsync*|*fdatasync*|folio_wait*|wait_on_page*|*filemap_*|jbd2_*|ext4_*|xfs_*|"
     "xlog_*|btrfs_*|blk_*|blkdev_*|submit_bio*|*iomap_*|balance_dirty_pages*|wb_wait*)"},
    {SLEEP_SIGNAL, FOR_WORK, "@(*sigsuspend|*sigtimedwait|*sys_pause|signalfd_*)"},
    {SLEEP_SIGNAL, 0, "@(do_signal_stop|ptrace_stop)"},
    {SLEEP_TERMINAL, 0, "@(n_tty_*|tty_*)"},
    {SLEEP_OTHER, FOR_WORK, "kthread"},
};

#define IS_KNOWN (1U << ARRAY_SIZE(rules))

struct sleep_judge {
    uint32_t *matches; /* by function: a bit for each rule, and IS_KNOWN */
};

struct sleep_judge *sleep_judge_new(const struct profile *profile)
{
    struct sleep_judge *judge = memory_new(1, sizeof(*judge));

    judge->matches = memory_new(profile->functions.count + 1, sizeof(*judge->matches));
    return judge;
}

void sleep_judge_free(struct sleep_judge *judge)
{
    if (judge)
        free(judge->matches);
    free(judge);
}

static bool is_kernel(const struct profile_stack *frame)
{
    return frame->location->function->binary->type == BINARY_KERNEL;
}

static bool is_c_library(const struct profile_stack *frame)
{
    return !fnmatch("@(libc|libpthread|ld-musl)[-.]*",
                    profile_binary_name(frame->location->function->binary), FNM_EXTMATCH);
}

static uint32_t rules_matching(struct sleep_judge *judge, const struct profile_stack *frame)
{
    const struct profile_function *function = frame->location->function;
    uint32_t *matches = &judge->matches[function->index];

    for (size_t i = 0; !(*matches & IS_KNOWN) && i < ARRAY_SIZE(rules); i++)
        if (is_kernel(frame) != !!(rules[i].traits & IN_USER_MODE) &&
            !fnmatch(rules[i].pattern, function->identity.plain, FNM_EXTMATCH))
            *matches |= 1U << i;
    return *matches |= IS_KNOWN;
}

const struct profile_stack *sleep_call_site(const struct profile_stack *stack)
{
    const struct profile_stack *frame = stack;

    while (frame && is_kernel(frame))
        frame = frame->caller;
    if (!frame || profile_marked_ending(frame->location->function))
        return stack;
    const struct profile_stack *entry = frame;

    while (entry->caller && is_c_library(entry) && is_c_library(entry->caller))
        entry = entry->caller;
    return entry->caller ? entry : frame;
}

/* glibc's joins and semaphores jump to a function that a stripped copy doesn't name, which calls
 * another to wait. Of its locks, only the timed ones do both. */
static bool is_join_or_semaphore(const struct profile_stack *stack)
{
    const struct profile_stack *site = sleep_call_site(stack);

    while (stack != site && is_kernel(stack))
        stack = stack->caller;
    return stack != site && is_c_library(site) && profile_is_unnamed(site->location->function);
}

struct sleep_reason sleep_judge_reason(struct sleep_judge *judge, const struct profile_sleep *sleep)
{
    uint32_t matches = 0;
    bool in_futex = false;

    for (const struct profile_stack *frame = sleep->stack; frame; frame = frame->caller)
        matches |= rules_matching(judge, frame);
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
        in_futex |= rules[i].traits & IS_FUTEX && matches & 1U << i;
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
        unsigned traits = rules[i].traits;

        if (!(matches & 1U << i) || (traits & IN_USER_MODE && !in_futex) ||
            (traits & IF_BLOCKED && !sleep->is_blocked))
            continue;
        if (traits & IS_FUTEX && is_join_or_semaphore(sleep->stack))
            return (struct sleep_reason){SLEEP_CONDITION, true};
        return (struct sleep_reason){rules[i].cause, traits & FOR_WORK && !sleep->is_blocked};
    }
    return (struct sleep_reason){SLEEP_OTHER, false};
}

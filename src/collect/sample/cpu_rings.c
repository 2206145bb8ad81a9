#include "collect/sample/cpu_rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/memory.h"
#include "collect/sample/loaded_programs.h"
#include "pmu/plan.h"

#define RING_BYTES (256 * 1024)
#define LONGEST_RECORD (PATH_MAX + 128)
#define CLOCK_SLACK_NS NS_PER_MS /* between an event's times and ours */

/* The kernel's records. Those of the ring's own event end with their time. */
union record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, length, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[8];
    } map;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, tid;
    } task;
    struct {
        struct perf_event_header header;
        uint64_t address;
        uint32_t length;
        uint16_t type, flags;
        char name[8];
    } symbol;
    struct {
        struct perf_event_header header;
        uint64_t id, count;
    } lost;
    struct {
        struct perf_event_header header;
        uint64_t count;
    } lost_samples;
};

struct queued {
    uint64_t time, arrival;
    union record *record;
};

struct sampled_cpu {
    int cpu, fd;
    struct event_reading last;
    uint64_t last_ns; /* when that was */
};

struct cpu_rings {
    struct cpu_rings_wiring wiring;
    struct cpuset cpus, followed;
    struct sampled_cpu *sampling;
    size_t sampling_count;
    int ring_map_fd;
    struct perf_buffer *buffer;
    struct queued *queue;
    size_t queue_count, queue_capacity;
    uint64_t arrivals;
    int reading_cpu;
    size_t bytes_read;    /* from its ring, in this reading */
    bool kernel_in_doubt; /* records of its code may have been missed */
};

static void enqueue(struct cpu_rings *rings, const struct perf_event_header *header)
{
    struct queued queued = {.arrival = rings->arrivals++};

    queued.record = memory_new(1, header->size + sizeof(union record));
    memcpy(queued.record, header, header->size);
    memcpy(&queued.time, (const char *)header + header->size - sizeof(uint64_t), sizeof(uint64_t));
    *memory_append(rings->queue, rings->queue_count, rings->queue_capacity) = queued;
}

static void doubt(struct cpu_rings *rings)
{
    address_spaces_doubt(rings->wiring.spaces);
    rings->kernel_in_doubt = true;
}

/* The kernel tells of a loss only with its next record, by when samples may have their names. */
static void doubt_if_full(struct cpu_rings *rings, int cpu, size_t bytes)
{
    rings->bytes_read = (cpu == rings->reading_cpu ? rings->bytes_read : 0) + bytes;
    rings->reading_cpu = cpu;
    if (rings->bytes_read > RING_BYTES - LONGEST_RECORD)
        doubt(rings);
}

static enum bpf_perf_event_ret take_record(void *context, int cpu, struct perf_event_header *header)
{
    struct cpu_rings *rings = context;
    struct profile_losses *lost = rings->wiring.lost;

    doubt_if_full(rings, cpu, header->size);
    switch (header->type) {
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_KSYMBOL:
        enqueue(rings, header);
        break;
    case PERF_RECORD_LOST:
        lost->mappings += ((union record *)header)->lost.count;
        doubt(rings);
        break;
    case PERF_RECORD_THROTTLE:
        lost->throttles++;
        break;
    case PERF_RECORD_SAMPLE:
        lost->undelivered++;
        break;
    case PERF_RECORD_LOST_SAMPLES:
        lost->undelivered += ((union record *)header)->lost_samples.count;
        break;
    default:
        break;
    }
    return LIBBPF_PERF_EVENT_CONT;
}

static void apply_map(struct address_spaces *spaces, const union record *record, uint64_t time)
{
    struct mapping mapping = {
        .start = record->map.start,
        .end = record->map.start + record->map.length,
        .offset = record->map.offset,
        .since = time,
    };
    struct mapped_file_id id = {
        .device = makedev(record->map.major, record->map.minor),
        .inode = record->map.inode,
        .generation = record->map.generation,
        .path = (const char *)record + offsetof(union record, map.path),
    };

    address_spaces_map(spaces, record->map.pid, mapping, id);
}

static void apply_symbol(struct kernel_code *kernel, const union record *record, uint64_t time)
{
    struct symbol symbol = {
        .address = record->symbol.address,
        .size = record->symbol.length,
        .name = (const char *)record + offsetof(union record, symbol.name),
        .origin = record->symbol.type == PERF_RECORD_KSYMBOL_TYPE_BPF ? KERNEL_BPF : NULL,
    };

    if (record->symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        kernel_code_unload(kernel, symbol.address, time);
    else
        kernel_code_load(kernel, &symbol, time);
}

static void apply(const struct cpu_rings_wiring *wiring, const union record *record, uint64_t time)
{
    struct address_spaces *spaces = wiring->spaces;
    uint32_t type = record->header.type, pid = record->task.pid;

    if (type == PERF_RECORD_KSYMBOL)
        apply_symbol(wiring->kernel, record, time);
    else if (!pid) /* outside our namespace */
        return;
    else if (type == PERF_RECORD_MMAP2)
        apply_map(spaces, record, time);
    else if (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        address_spaces_exec(spaces, pid, time);
    else if (type == PERF_RECORD_FORK && pid == record->task.tid)
        address_spaces_fork(spaces, pid, record->task.parent, time);
    else if (type == PERF_RECORD_EXIT && pid == record->task.tid)
        address_spaces_exit(spaces, pid);
}

static int by_time(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;

    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->arrival < b->arrival ? -1 : 1;
}

static void apply_records(struct cpu_rings *rings)
{
    /* A later record waits, as what led to it may have gone into a ring that was already read. */
    uint64_t start = duration_kernel_now();
    size_t done = 0;

    rings->bytes_read = 0;
    perf_buffer__consume(rings->buffer);
    if (!rings->queue_count)
        return;
    qsort(rings->queue, rings->queue_count, sizeof(*rings->queue), by_time);
    for (; done < rings->queue_count && rings->queue[done].time <= start; done++) {
        apply(&rings->wiring, rings->queue[done].record, rings->queue[done].time);
        free(rings->queue[done].record);
    }
    rings->queue_count -= done;
    memmove(rings->queue, rings->queue + done, rings->queue_count * sizeof(*rings->queue));
}

void cpu_rings_read(struct cpu_rings *rings)
{
    apply_records(rings);
    if (rings->kernel_in_doubt)
        loaded_programs_measure(rings->wiring.kernel);
    rings->kernel_in_doubt = false;
}

/* libbpf wants a map to keep the rings' events in, although no program writes to them. */
static int open_rings(struct cpu_rings *rings, struct failure *failure)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .ksymbol = rings->wiring.kernel != NULL,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
        .wakeup_watermark = RING_BYTES / 4,
    };
    int count = 0, *cpus = memory_new(CPUSET_MAX, sizeof(*cpus));

    cpuset_for_each(cpu, &rings->followed)
        cpus[count++] = cpu;
    LIBBPF_OPTS(perf_buffer_raw_opts, options, .cpu_cnt = count, .cpus = cpus, .map_keys = cpus);

    rings->ring_map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "mapping_rings", sizeof(int),
                                        sizeof(int), cpus[count ? count - 1 : 0] + 1, NULL);
    if (rings->ring_map_fd >= 0)
        rings->buffer = perf_buffer__new_raw(rings->ring_map_fd, RING_BYTES / sysconf(_SC_PAGESIZE),
                                             &attr, take_record, rings, &options);
    int error = errno;

    free(cpus);
    if (rings->buffer)
        return 0;
    return fail(failure, error, "can't follow the code that tasks map: %s%s", strerror(error),
                error == EPERM ? ". Raise kernel.perf_event_mlock_kb or `ulimit -l`" : "");
}

static int start_event(struct cpu_rings *rings, const struct perf_event_attr *attr, int cpu,
                       int ring_fd, struct failure *failure)
{
    const struct cpu_rings_wiring *wiring = &rings->wiring;
    int fd = plan_open_event(attr, cpu, -1, wiring->procfs, failure);

    if (fd < 0)
        return fd;
    struct sampled_cpu *event = &rings->sampling[rings->sampling_count++];

    *event = (struct sampled_cpu){.cpu = cpu, .fd = fd};
    /* The ring is only for the kernel's word of throttling, and of samples that went astray. */
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, wiring->program_fd) ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
        return fail(
            failure, errno, "can't sample %s on CPU %d: %s", wiring->choice->setup.event, cpu,
            errno == EPROTO
                ? "this kernel gives no stacks with its precise samples. Leave out the p or -g"
                : strerror(errno));
    event->last_ns = duration_now(CLOCK_MONOTONIC);
    return 0;
}

static int start_cpu(struct cpu_rings *rings, int cpu, int ring_fd, struct failure *failure)
{
    const struct event_choice *choice = rings->wiring.choice;
    const struct perf_event_attr *attrs = event_choice_attr(choice, cpu);
    int error = 0;

    for (size_t i = 0; attrs && !error && i <= choice->setup.other_count; i++)
        error = start_event(rings, &attrs[i], cpu, ring_fd, failure);
    return error;
}

/* A task may map its code on any CPU, and run it on one that is sampled. */
static struct cpuset cpus_to_follow(const char *sysfs, const struct cpuset *sampled)
{
    char *list = file_read("%s/devices/system/cpu/online", sysfs);
    struct cpuset cpus;

    if (!list || !cpuset_parse(&cpus, list))
        cpus = *sampled;
    cpuset_for_each(cpu, sampled)
        cpuset_add(&cpus, cpu);
    free(list);
    return cpus;
}

int cpu_rings_open(struct cpu_rings **out, const struct cpu_rings_wiring *wiring,
                   const struct cpuset *cpus, struct failure *failure)
{
    struct cpu_rings *rings = memory_new(1, sizeof(*rings));
    size_t ring = 0;

    rings->wiring = *wiring;
    rings->cpus = *cpus;
    rings->followed = cpus_to_follow(wiring->sysfs, cpus);
    rings->kernel_in_doubt = true;
    rings->sampling =
        memory_new(cpuset_count(cpus) * PROFILE_MAX_EVENTS + 1, sizeof(*rings->sampling));
    int error = open_rings(rings, failure);

    cpuset_for_each(cpu, &rings->followed) {
        if (!error && cpuset_has(cpus, cpu))
            error = start_cpu(rings, cpu, perf_buffer__buffer_fd(rings->buffer, ring), failure);
        ring++;
    }
    if (error) {
        cpu_rings_close(rings);
        return error;
    }
    *out = rings;
    return 0;
}

void cpu_rings_close(struct cpu_rings *rings)
{
    if (!rings)
        return;
    for (size_t i = 0; i < rings->sampling_count; i++)
        close(rings->sampling[i].fd);
    for (size_t i = 0; i < rings->queue_count; i++)
        free(rings->queue[i].record);
    perf_buffer__free(rings->buffer);
    if (rings->ring_map_fd >= 0)
        close(rings->ring_map_fd);
    free(rings->sampling);
    free(rings->queue);
    free(rings);
}

int cpu_rings_fd(const struct cpu_rings *rings)
{
    return perf_buffer__epoll_fd(rings->buffer);
}

const struct cpuset *cpu_rings_cpus(const struct cpu_rings *rings)
{
    return &rings->cpus;
}

/* False for an event that has lost its counter, which reads as empty until it is enabled again. */
static bool take_reading(struct sampled_cpu *event)
{
    bool has_counter = read(event->fd, &event->last, sizeof(event->last)) == sizeof(event->last);

    event->last_ns = duration_now(CLOCK_MONOTONIC);
    return has_counter;
}

/* Returns for how long it didn't run since the last call, at most. */
static uint64_t settle_event(struct sampled_cpu *event, bool *alive)
{
    struct sampled_cpu before = *event;
    bool has_counter = take_reading(event);
    uint64_t elapsed = event->last_ns - before.last_ns;
    uint64_t enabled = event->last.enabled_ns - before.last.enabled_ns;
    uint64_t running = event->last.running_ns - before.last.running_ns;

    if (!has_counter) {
        ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
        take_reading(event);
        return elapsed;
    }
    if (running + CLOCK_SLACK_NS >= elapsed)
        return 0;
    /* Its clock also lags ours when we are held up. Only a stopped event's stands still. */
    struct sampled_cpu again = *event;

    if (take_reading(&again) && again.last.running_ns == event->last.running_ns) {
        *alive = false;
        return elapsed - running;
    }
    return enabled > running + CLOCK_SLACK_NS ? enabled - running : 0;
}

/* Reading an event interrupts its CPU, which can't happen in the middle of a sample. */
bool cpu_rings_settle(struct cpu_rings *rings, const struct cpuset *cpus)
{
    struct cpuset followed = cpus_to_follow(rings->wiring.sysfs, cpus);
    bool alive = memcmp(&rings->cpus, cpus, sizeof(*cpus)) == 0 &&
                 memcmp(&rings->followed, &followed, sizeof(followed)) == 0;

    for (size_t i = 0; i < rings->sampling_count; i++) {
        uint64_t stopped_ns = settle_event(&rings->sampling[i], &alive);

        if (cpuset_has(cpus, rings->sampling[i].cpu))
            rings->wiring.lost->stopped_ms += (stopped_ns + NS_PER_MS - 1) / NS_PER_MS;
    }
    return alive;
}

/* Each interval's total is held against the run's median, in units of the median deviation. Neither
 * is moved by the spike itself, unless it fills half the run. */
#include "analysis/outliers.h"

#include <libiberty/hashtab.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/spread.h"

#define MIN_INTERVALS 5
#define THRESHOLD 5             /* deviations */
#define MAD_TO_DEVIATION 1.4826 /* for a normal distribution */
#define IPC_MIN_CPU_PERCENT 5

enum signal_index {
    CPU,
    WAIT,
    SWITCHES,
    FAULTS,
    RATE_COUNT,
    IPC = RATE_COUNT,
    SIGNAL_COUNT,
};

/* A very steady run has almost no deviation, so each signal has a least one: a change that is worth
 * a look, and that costs about the same in every signal. */
static const struct signal {
    const char *metric, *words;
    double least, least_of_median;
    enum metric_unit unit;
    bool falls; /* count a fall as well as a rise */
} signals[SIGNAL_COUNT] = {
    [CPU] = {"cpu_percent", "CPU use", 2, 0.04, UNIT_PERCENT, true},
    [WAIT] = {"wait_percent", "waiting for a CPU", 5, 0.2, UNIT_PERCENT, false},
    [SWITCHES] = {"switches_per_second", "switches a second", 10000, 0.2, UNIT_COUNT, false},
    [FAULTS] = {"faults_per_second", "faults a second", 20000, 0.2, UNIT_COUNT, false},
    [IPC] = {"ipc", "IPC", 0.01, 0.05, UNIT_RATIO, true},
};

/* Processes are followed by name, so a thousand short compilers are one suspect. */
struct suspect {
    char comm[ROW_COMM_SIZE];
    double before[RATE_COUNT], now[RATE_COUNT];
    size_t seen; /* the last interval that it ran in, from 1 */
    int pid;     /* 0 if several had the name in that interval */
};

struct outlier_blame {
    const struct suspect *suspect;
    int pid;
};

struct point {
    uint64_t end, length;
    double values[SIGNAL_COUNT];
    struct outlier_blame blame[RATE_COUNT];
};

struct outliers {
    struct point *points;
    size_t count, capacity;
    htab_t suspects;
};

struct outliers *outliers_new(void)
{
    struct outliers *outliers = memory_new(1, sizeof(*outliers));

    outliers->suspects =
        htab_create_alloc(64, htab_hash_string, htab_eq_string, free, memory_new, free);
    return outliers;
}

void outliers_free(struct outliers *outliers)
{
    if (!outliers)
        return;
    htab_delete(outliers->suspects);
    free(outliers->points);
    free(outliers);
}

static void add_rates(double rates[RATE_COUNT], const struct usage *usage, uint64_t interval_ns)
{
    double ns = (double)interval_ns;

    rates[CPU] += 100 * (double)usage->cpu_ns / ns;
    rates[WAIT] += 100 * (double)usage->wait_ns / ns;
    rates[SWITCHES] += NS_PER_S * (double)usage->switches / ns;
    rates[FAULTS] += NS_PER_S * (double)usage->faults / ns;
}

static struct suspect *note_suspect(struct outliers *outliers, const struct identity *who)
{
    void **slot = htab_find_slot(outliers->suspects, who->process_comm, INSERT);

    if (!*slot)
        *slot = memcpy(memory_new(1, sizeof(struct suspect)), who->process_comm, ROW_COMM_SIZE);
    struct suspect *suspect = *slot;

    if (suspect->seen == outliers->count) {
        suspect->pid = suspect->pid == who->pid ? who->pid : 0;
        return suspect;
    }
    for (size_t s = 0; s < RATE_COUNT; s++) {
        suspect->before[s] += suspect->now[s];
        suspect->now[s] = 0;
    }
    suspect->seen = outliers->count;
    suspect->pid = who->pid;
    return suspect;
}

/* Blames whoever is furthest above its own mean so far: a steady hog is not the cause of a spike.
 */
static void assign_blame(struct outliers *outliers, const struct snapshot *snapshot,
                         struct point *point)
{
    double earlier = fmax((double)outliers->count - 1, 1), most[RATE_COUNT] = {0};

    for (size_t i = 0; i < snapshot->row_count; i++)
        add_rates(note_suspect(outliers, &snapshot->rows[i]->who)->now, &snapshot->rows[i]->usage,
                  snapshot->interval_ns);
    for (size_t i = 0; i < snapshot->row_count; i++) {
        const struct suspect *suspect = note_suspect(outliers, &snapshot->rows[i]->who);

        for (size_t s = 0; s < RATE_COUNT; s++) {
            double rise = suspect->now[s] - suspect->before[s] / earlier;

            if (rise > most[s] && rise >= signals[s].least) {
                most[s] = rise;
                point->blame[s] = (struct outlier_blame){suspect, suspect->pid};
            }
        }
    }
}

void outliers_add(struct outliers *outliers, const struct snapshot *snapshot)
{
    struct measures measures;

    if (!snapshot->interval_ns)
        return;
    struct point *point = memory_append(outliers->points, outliers->count, outliers->capacity);

    *point = (struct point){.end = snapshot->time, .length = snapshot->interval_ns};
    add_rates(point->values, &snapshot->total->usage, snapshot->interval_ns);
    measure_row(&measures, snapshot->layout, snapshot->total, snapshot->interval_ns);
    bool telling = !measures.ipc.missing && point->values[CPU] >= IPC_MIN_CPU_PERCENT &&
                   !(measures.ipc.flags & (FLAG_PARTIAL | FLAG_IMPLAUSIBLE));

    point->values[IPC] = telling ? measures.ipc.number : NAN;
    assign_blame(outliers, snapshot, point);
}

static double median(double *numbers, size_t count)
{
    spread_median(numbers, count); /* sorts them; the lower middle one is a value that occurred */
    return numbers[(count - 1) / 2];
}

/* Fills `scores` with deviations above the median, and returns the median. */
static double score_signal(const struct outliers *outliers, size_t s, double *scores)
{
    const struct point *points = outliers->points;
    double *numbers = memory_new(outliers->count, sizeof(*numbers)), usual = 0;
    size_t count = 0;

    for (size_t i = 0; i < outliers->count; i++)
        numbers[i] = (double)points[i].length;
    double shortest = median(numbers, outliers->count) / 2; /* a run's last may be a scrap */

    for (size_t i = 0; i < outliers->count; i++)
        if (!isnan(points[i].values[s]) && (double)points[i].length >= shortest)
            numbers[count++] = points[i].values[s];
    if (count >= MIN_INTERVALS) {
        usual = median(numbers, count);
        for (size_t i = 0; i < count; i++)
            numbers[i] = fabs(numbers[i] - usual);
        double deviation = fmax(MAD_TO_DEVIATION * median(numbers, count),
                                fmax(signals[s].least, signals[s].least_of_median * usual));

        for (size_t i = 0; i < outliers->count; i++)
            if (points[i].values[s] > (signals[s].falls ? -1 : usual) &&
                (double)points[i].length >= shortest)
                scores[i] = (points[i].values[s] - usual) / deviation;
    }
    free(numbers);
    return usual;
}

/* Describes the stretch around a peak, and clears its scores so that it is told once. */
static struct outlier take_stretch(const struct outliers *outliers, double *scores, size_t peak,
                                   double usual)
{
    size_t count = outliers->count, s = peak / count, first = peak % count, last = first;
    const struct point *points = outliers->points, *point = &points[first];
    const double *own = &scores[s * count];
    double sign = scores[peak] > 0 ? 1 : -1;

    while (first > 0 && sign * own[first - 1] >= THRESHOLD)
        first--;
    while (last + 1 < count && sign * own[last + 1] >= THRESHOLD)
        last++;
    for (size_t other = 0; other < SIGNAL_COUNT; other++)
        memset(&scores[other * count + first], 0, (last - first + 1) * sizeof(*scores));
    struct outlier found = {
        .from =
            points[first].end > points[first].length ? points[first].end - points[first].length : 0,
        .to = points[last].end,
        .metric = signals[s].metric,
        .words = signals[s].words,
        .unit = signals[s].unit,
        .value = point->values[s],
        .usual = usual,
    };
    /* Those who wait or lose IPC are victims; the cause is whoever took the CPU. */
    const struct outlier_blame *blame = &point->blame[s == IPC || s == WAIT ? CPU : s];

    if (blame->suspect && (sign > 0 || s == IPC)) {
        found.pid = blame->pid;
        memcpy(found.comm, blame->suspect->comm, ROW_COMM_SIZE);
    }
    return found;
}

size_t outliers_find(const struct outliers *outliers, struct outlier found[OUTLIER_MAX])
{
    size_t count = outliers->count, total = 0;
    double usual[SIGNAL_COUNT];

    if (count < MIN_INTERVALS)
        return 0;
    double *scores = memory_new(count * SIGNAL_COUNT, sizeof(*scores));

    for (size_t s = 0; s < SIGNAL_COUNT; s++)
        usual[s] = score_signal(outliers, s, &scores[s * count]);
    while (total < OUTLIER_MAX) {
        size_t peak = 0;

        for (size_t i = 1; i < count * SIGNAL_COUNT; i++)
            if (fabs(scores[i]) > fabs(scores[peak]))
                peak = i;
        if (fabs(scores[peak]) < THRESHOLD)
            break;
        found[total++] = take_stretch(outliers, scores, peak, usual[peak / count]);
    }
    free(scores);
    return total;
}

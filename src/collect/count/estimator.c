#include "collect/count/estimator.h"

#include <math.h>

/* Standard deviations, as shares, for what the samples can't show. */
#define MODEL_DEVIATION 0.01    /* a measured stretch isn't quite like the others */
#define BORROWED_DEVIATION 0.25 /* the stretches before a long one needn't be average */
#define SMALL_SAMPLE 6          /* slices, at which a variance is doubled */
/* A sample of this many slices has as much say on its task's variance as all the tasks have. */
#define TRUSTED_SAMPLE 200
/* Counts that no sample explains may belong to a few tasks. Fewer than a tenth of the tasks can
 * each have more than ten even shares, which is two of these deviations above one share. */
#define SURPLUS_DEVIATIONS 4.5

/* Measured stretches: of one block, or of all. */
struct sample {
    double slices, ns, sum, squares;
};

/* What a block's unread slices held, if the event goes with their number or with their length. */
struct prediction {
    double by_count, by_time;
    double variance;
};

struct channel {
    unsigned index, channels;
    struct sample all;
    double within, between; /* variances: of a task's slices, and of the tasks' means */
    double pool_mean;       /* of an unread slice */
    double count_weight;    /* see weigh() */
    /* Of all the unread slices: their number, what they held, and what was predicted. */
    double unread;
    __u64 total;
    double by_count, by_time, variance;
    /* While the total is shared out. */
    double unread_served, due;
    __u64 given;
};

static const struct unread *unread_of(const __u64 *block, unsigned channels)
{
    return (const struct unread *)(block + channels);
}

bool estimator_touched(const __u64 *block, unsigned channels)
{
    return unread_of(block, channels)->slices || unread_of(block, channels)->borrowed;
}

static struct sample sample_of(const __u64 *block, const struct channel *channel)
{
    const struct unread *unread = unread_of(block, channel->channels);

    return (struct sample){unread->measured_slices, unread->measured_ns,
                           block[BLOCK_MEASURED(channel->channels) + channel->index],
                           block[BLOCK_SQUARES(channel->channels) + channel->index]};
}

static double squares_about_mean(const struct sample *sample)
{
    return sample->slices ? fmax(0, sample->squares - sample->sum * sample->sum / sample->slices)
                          : 0;
}

/* Gathers the samples of the tasks that have unread slices. `within` is a sum of squares so far. */
static void survey(struct channel *channel, const __u64 *block)
{
    struct sample sample = sample_of(block, channel);

    channel->all.slices += sample.slices;
    channel->all.ns += sample.ns;
    channel->all.sum += sample.sum;
    channel->all.squares += sample.squares;
    channel->within += squares_about_mean(&sample);
}

/* A one-way analysis of variance, over the `tasks` that have samples. */
static void conclude_survey(struct channel *channel, const __u64 *pool, double tasks)
{
    const struct sample *all = &channel->all;
    double pooled = unread_of(pool, channel->channels)->slices;
    double among_tasks = squares_about_mean(all) - channel->within;

    channel->within /= fmax(1, all->slices - tasks);
    channel->between = fmax(0, among_tasks - (tasks - 1) * channel->within) / fmax(1, all->slices);
    channel->total = pool[channel->index];
    channel->pool_mean = pooled ? channel->total / pooled : all->sum / fmax(1, all->slices);
}

/* A small sample misses a rare burst, or catches one and takes it for the rule. So its mean is
 * drawn towards that of all the tasks, and it is taken to vary at least somewhat as they do. */
static struct prediction predict(const __u64 *block, const struct channel *channel)
{
    const struct unread *unread = unread_of(block, channel->channels);
    struct sample own = sample_of(block, channel), sample = own.slices ? own : channel->all;
    double slices = unread->slices, size = fmax(1, own.slices);

    if (!sample.slices)
        return (struct prediction){0};
    double mean = sample.sum / sample.slices, common = channel->all.sum / channel->all.slices;
    double spread = fmax(squares_about_mean(&own) / fmax(1, size - 1) * (1 + SMALL_SAMPLE / size),
                         channel->within * TRUSTED_SAMPLE / (TRUSTED_SAMPLE + size));
    double noise = spread / size;
    double shift = noise > 0 ? (common - mean) * noise / (noise + channel->between) : 0;
    double by_count = (mean + shift) * slices;

    return (struct prediction){
        .by_count = by_count,
        .by_time = sample.ns ? (mean + shift) * sample.slices / sample.ns * unread->ns : by_count,
        /* One event more than was seen stands for those too rare for any sample to catch. */
        .variance = (spread + 1 / size) * slices * (slices / size + 1) + pow(shift * slices, 2) / 4,
    };
}

/* A measured stretch is longer than the others by its reads. So scaling by number overstates
 * cycles, and scaling by time understates system calls. The known total says which kind this event
 * is. */
static double weigh(double by_count, double by_time, double total)
{
    return by_count == by_time ? 1 : fmin(1, fmax(0, (total - by_time) / (by_count - by_time)));
}

static double blend(const struct channel *channel, double by_count, double by_time)
{
    return by_time + channel->count_weight * (by_count - by_time);
}

static __u64 borrowed_part(const __u64 *block, const struct channel *channel)
{
    return fmin(block[channel->index],
                round(unread_of(block, channel->channels)->borrowed * channel->pool_mean));
}

static void add_prediction(struct channel *channel, const __u64 *block)
{
    struct prediction prediction = predict(block, channel);

    channel->by_count += prediction.by_count;
    channel->by_time += prediction.by_time;
    channel->variance += prediction.variance;
    channel->unread += unread_of(block, channel->channels)->slices;
    channel->total += borrowed_part(block, channel);
}

/* The block's share of the total. If the samples predict too much, each share shrinks in
 * proportion. If they predict too little, they missed something, which any slice may have held. */
static double share_of(const __u64 *block, const struct channel *channel, double *variance)
{
    struct prediction prediction = predict(block, channel);
    double part = unread_of(block, channel->channels)->slices / channel->unread;
    double predicted = blend(channel, prediction.by_count, prediction.by_time);
    double all_predicted = blend(channel, channel->by_count, channel->by_time);
    double surplus = channel->total - all_predicted;
    double share = predicted + surplus * (surplus < 0 ? predicted / all_predicted : part);
    double unexplained = fmax(0, fabs(surplus) - 2 * sqrt(channel->variance));
    double correction = unexplained * (surplus < 0 ? predicted / all_predicted
                                                   : fmin(1, SURPLUS_DEVIATIONS * part));
    /* The scheduler bills a part of a short slice to the next, so time is a doubtful weight. */
    double dispute =
        channel->by_count > 0 && channel->by_time > 0
            ? (1 - channel->count_weight) * channel->total *
                  (prediction.by_count / channel->by_count - prediction.by_time / channel->by_time)
            : 0;

    *variance += sample_of(block, channel).slices < 2
                     ? pow(fmax(share, part * channel->total), 2)
                     : prediction.variance + pow(correction, 2) + pow(dispute / 2, 2) +
                           pow(MODEL_DEVIATION * share, 2);
    return share;
}

static void give_share(struct channel *channel, __u64 *block)
{
    const struct unread *unread = unread_of(block, channel->channels);
    __u64 total = channel->total, borrowed = borrowed_part(block, channel);
    double slice_variance = squares_about_mean(&channel->all) / fmax(1, channel->all.slices);
    double variance = unread->borrowed * slice_variance + pow(BORROWED_DEVIATION * borrowed, 2);

    if (unread->slices && total) {
        /* Rounding the running sum keeps the total exact. */
        channel->due += share_of(block, channel, &variance);
        channel->unread_served += unread->slices;
        __u64 reached =
            channel->unread_served == channel->unread ? total : fmin(total, round(channel->due));

        block[channel->index] += reached - channel->given;
        channel->given = reached;
    }
    block[channel->index] -= borrowed;
    block[BLOCK_SQUARES(channel->channels) + channel->index] = ceil(sqrt(variance));
}

/* Slices that are in neither the pool nor a long stretch's read were hidden. Whose they were isn't
 * known, so each task with unread slices is taken to lack its part. */
static void note_hidden(__u64 *const *blocks, size_t count, const __u64 *pool, unsigned channels)
{
    double unread = 0, read_together = unread_of(pool, channels)->slices;

    for (size_t i = 0; i < count; i++) {
        unread += unread_of(blocks[i], channels)->slices;
        read_together += unread_of(blocks[i], channels)->borrowed;
    }
    for (size_t i = 0; unread > read_together && i < count; i++)
        blocks[i][CHANNEL_ENABLED] +=
            ceil(unread_of(blocks[i], channels)->ns * (1 - read_together / unread));
}

/* Each pass takes a block's channels together, as thousands of blocks don't fit in the cache. */
void estimator_share(__u64 *const *blocks, size_t block_count, const __u64 *pool, unsigned channels,
                     bool some_hidden)
{
    struct channel all[MAX_CHANNELS], *end = all + channels;
    double sampled_tasks = 0;

    for (unsigned index = 0; index < channels; index++)
        all[index] = (struct channel){.index = index, .channels = channels};
    for (size_t i = 0; i < block_count; i++) {
        const struct unread *unread = unread_of(blocks[i], channels);

        sampled_tasks += unread->slices && unread->measured_slices;
        for (struct channel *channel = all; unread->slices && channel < end; channel++)
            survey(channel, blocks[i]);
    }
    for (struct channel *channel = all; channel < end; channel++)
        conclude_survey(channel, pool, sampled_tasks);
    for (size_t i = 0; i < block_count; i++)
        for (struct channel *channel = all; channel < end; channel++)
            add_prediction(channel, blocks[i]);
    for (struct channel *channel = all; channel < end; channel++)
        channel->count_weight = weigh(channel->by_count, channel->by_time, channel->total);
    for (size_t i = 0; i < block_count; i++)
        for (struct channel *channel = all; channel < end; channel++)
            give_share(channel, blocks[i]);
    if (some_hidden)
        note_hidden(blocks, block_count, pool, channels);
}

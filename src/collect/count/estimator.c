#include "collect/count/estimator.h"

#include <math.h>

/* Standard deviations, as shares, for what the samples can't show. */
#define MODEL_DEVIATION 0.01    /* a measured stretch isn't quite like the others */
#define BORROWED_DEVIATION 0.25 /* the stretches before a long one needn't be average */
#define SMALL_SAMPLE 6          /* samples, at which a variance is doubled */

/* Sampled stretches: of one block, or of all. */
struct sample {
    double stretches, ns, sum, squares;
};

struct channel {
    unsigned index, channels;
    struct sample all;
    double mean;         /* of an unread stretch */
    double count_weight; /* see weigh() */
    /* Of all the unread stretches: their number, what they held, and what was predicted. */
    double unread;
    __u64 total;
    double by_count, by_time;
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
    return unread_of(block, channels)->stretches || unread_of(block, channels)->borrowed;
}

static struct sample sample_of(const __u64 *block, const struct channel *channel)
{
    const __u64 *sums = block + BLOCK_MEASURED(channel->channels);

    return (struct sample){unread_of(block, channel->channels)->measured_stretches,
                           sums[CHANNEL_ENABLED], sums[channel->index],
                           block[BLOCK_SQUARES(channel->channels) + channel->index]};
}

static double measured_variance(const struct sample *sample)
{
    if (sample->stretches < 2)
        return 0;
    return fmax(0, sample->squares - sample->sum * sample->sum / sample->stretches) /
           (sample->stretches - 1);
}

/* What a block's unread stretches held, if the event goes with their number or with their length.
 */
static void predict(const __u64 *block, const struct channel *channel, double *by_count,
                    double *by_time)
{
    const struct unread *unread = unread_of(block, channel->channels);
    struct sample sample = sample_of(block, channel);

    if (!sample.stretches)
        sample = channel->all;
    *by_count = sample.stretches ? sample.sum / sample.stretches * unread->stretches : 0;
    *by_time = sample.ns ? sample.sum / sample.ns * unread->ns : 0;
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
                round(unread_of(block, channel->channels)->borrowed * channel->mean));
}

static double share_variance(const __u64 *block, const struct channel *channel, double predicted,
                             double share)
{
    double unread = unread_of(block, channel->channels)->stretches;
    struct sample sample = sample_of(block, channel);

    if (sample.stretches < 2)
        return pow(fmax(share, unread * channel->mean), 2);
    /* A variance from few samples is itself uncertain. One event more than was seen stands for
     * those too rare for the sample to catch. */
    double spread =
        measured_variance(&sample) * (1 + SMALL_SAMPLE / sample.stretches) + 1 / sample.stretches;

    return spread * unread * (unread / sample.stretches + 1) + pow(share - predicted, 2) +
           pow(MODEL_DEVIATION * share, 2);
}

static void survey(struct channel *channel, const __u64 *block)
{
    struct sample sample = sample_of(block, channel);

    channel->all.stretches += sample.stretches;
    channel->all.ns += sample.ns;
    channel->all.sum += sample.sum;
    channel->all.squares += sample.squares;
}

static void take_pool(struct channel *channel, const __u64 *pool)
{
    double pooled = unread_of(pool, channel->channels)->stretches;

    channel->total = pool[channel->index];
    if (pooled)
        channel->mean = channel->total / pooled;
    else if (channel->all.stretches)
        channel->mean = channel->all.sum / channel->all.stretches;
}

static void add_prediction(struct channel *channel, const __u64 *block)
{
    double by_count, by_time;

    predict(block, channel, &by_count, &by_time);
    channel->by_count += by_count;
    channel->by_time += by_time;
    channel->unread += unread_of(block, channel->channels)->stretches;
    channel->total += borrowed_part(block, channel);
}

static void give_share(struct channel *channel, __u64 *block)
{
    const struct unread *unread = unread_of(block, channel->channels);
    __u64 total = channel->total, borrowed = borrowed_part(block, channel);
    double variance =
        unread->borrowed * measured_variance(&channel->all) + pow(BORROWED_DEVIATION * borrowed, 2);

    if (unread->stretches && total) {
        double by_count, by_time;

        predict(block, channel, &by_count, &by_time);

        double predicted = blend(channel, by_count, by_time);
        double all_predicted = blend(channel, channel->by_count, channel->by_time);
        double share = total * (all_predicted > 0 ? predicted / all_predicted
                                                  : unread->stretches / channel->unread);

        /* Rounding the running sum keeps the total exact. */
        channel->due += share;
        channel->unread_served += unread->stretches;
        __u64 reached =
            channel->unread_served == channel->unread ? total : fmin(total, round(channel->due));

        variance += share_variance(block, channel, predicted, share);
        block[channel->index] += reached - channel->given;
        channel->given = reached;
    }
    block[channel->index] -= borrowed;
    block[BLOCK_SQUARES(channel->channels) + channel->index] = ceil(sqrt(variance));
}

/* Each pass takes a block's channels together, as thousands of blocks don't fit in the cache. */
void estimator_share(__u64 *const *blocks, size_t block_count, const __u64 *pool, unsigned channels)
{
    struct channel all[MAX_CHANNELS], *end = all + channels;

    for (unsigned index = 0; index < channels; index++)
        all[index] = (struct channel){.index = index, .channels = channels};
    for (size_t i = 0; i < block_count; i++)
        for (struct channel *channel = all; channel < end; channel++)
            survey(channel, blocks[i]);
    for (struct channel *channel = all; channel < end; channel++)
        take_pool(channel, pool);
    for (size_t i = 0; i < block_count; i++)
        for (struct channel *channel = all; channel < end; channel++)
            add_prediction(channel, blocks[i]);
    for (struct channel *channel = all; channel < end; channel++)
        channel->count_weight = weigh(channel->by_count, channel->by_time, channel->total);
    for (size_t i = 0; i < block_count; i++)
        for (struct channel *channel = all; channel < end; channel++)
            give_share(channel, blocks[i]);
}

#include "base/confidence.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/spread.h"

/* The scatter is taken from this many recent pairs, so that it follows the machine's noise. */
#define SCATTER_WINDOW 32
/* In median absolute deviations: about two standard deviations of normal noise. */
#define FULL_PAYOFF_AT 3.0
#define BISECTIONS 40

struct confidence_pair {
    double difference;
    double reach; /* the distance from a candidate that pays in full; set by earlier pairs alone */
};

/* The wealth is split evenly over these stakes. Bold ones win soon, and timid ones in the end. */
static const double stakes[] = {0.95, 0.7, 0.4, 0.15};
static const size_t stake_count = ARRAY_SIZE(stakes);

static double recent_reach(const struct confidence_sequence *sequence)
{
    double recent[SCATTER_WINDOW];
    size_t count = sequence->count < SCATTER_WINDOW ? sequence->count : SCATTER_WINDOW;

    if (!count)
        return 0;
    for (size_t i = 0; i < count; i++)
        recent[i] = sequence->pairs[sequence->count - 1 - i].difference;
    double median = spread_median(recent, count);

    for (size_t i = 0; i < count; i++)
        recent[i] = fabs(recent[i] - median);
    return FULL_PAYOFF_AT * spread_median(recent, count);
}

void confidence_add(struct confidence_sequence *sequence, double difference)
{
    struct confidence_pair pair = {difference, recent_reach(sequence)};

    *memory_append(sequence->pairs, sequence->count, sequence->capacity) = pair;
}

void confidence_release(struct confidence_sequence *sequence)
{
    free(sequence->pairs);
}

/* From -1 to 1, and odd in the distance, which is what makes the game fair. */
static double payoff(const struct confidence_pair *pair, double candidate)
{
    double distance = pair->difference - candidate;

    if (fabs(distance) >= pair->reach)
        return (distance > 0) - (distance < 0);
    return distance / pair->reach;
}

/* `side` is 1 for betting above the candidate, and -1 for below. */
typedef double (*evidence)(const struct confidence_sequence *sequence, double candidate, int side);

static double wealth(const struct confidence_sequence *sequence, double candidate, int side)
{
    double purses[ARRAY_SIZE(stakes)], sum = 0;

    for (size_t s = 0; s < stake_count; s++)
        purses[s] = 1.0 / (double)stake_count;
    for (size_t i = 0; i < sequence->count; i++) {
        double won = side * payoff(&sequence->pairs[i], candidate);

        for (size_t s = 0; s < stake_count; s++)
            purses[s] *= 1 + stakes[s] * won;
    }
    for (size_t s = 0; s < stake_count; s++)
        sum += purses[s];
    return sum;
}

static double net_payoff(const struct confidence_sequence *sequence, double candidate, int side)
{
    double sum = 0;

    for (size_t i = 0; i < sequence->count; i++)
        sum += side * payoff(&sequence->pairs[i], candidate);
    return sum;
}

/* The candidate furthest to `side` at which every bet pays in full. */
static double beyond(const struct confidence_sequence *sequence, int side)
{
    double furthest = -INFINITY;

    for (size_t i = 0; i < sequence->count; i++) {
        const struct confidence_pair *pair = &sequence->pairs[i];

        furthest = fmax(furthest, side * pair->difference + pair->reach);
    }
    return side * furthest;
}

/* The outermost candidate, coming from the side opposite to `side`, that the evidence doesn't rule
 * out by passing `threshold`. */
static double boundary(const struct confidence_sequence *sequence, evidence against,
                       double threshold, int side)
{
    double out = beyond(sequence, -side), in = beyond(sequence, side);

    for (int i = 0; i < BISECTIONS; i++) {
        /* Zero goes first: counts often tie exactly, and then it must not be rounded out. */
        double candidate = out * in < 0 ? 0 : (out + in) / 2;

        if (against(sequence, candidate, side) > threshold)
            out = candidate;
        else
            in = candidate;
    }
    return against(sequence, out, side) > threshold ? in : out;
}

/* The two gamblers share the risk. */
static double rich(double risk)
{
    return 2 / risk;
}

size_t confidence_least_pairs(double risk)
{
    for (size_t pairs = 1;; pairs++) {
        double most = 0;

        for (size_t s = 0; s < stake_count; s++)
            most += pow(1 + stakes[s], (double)pairs) / (double)stake_count;
        if (most > rich(risk))
            return pairs;
    }
}

struct confidence_interval confidence_interval_of(const struct confidence_sequence *sequence,
                                                  double risk)
{
    /* Where the payoffs cancel no one gains, so the centre is always inside the interval. */
    double centre =
        (boundary(sequence, net_payoff, 0, 1) + boundary(sequence, net_payoff, 0, -1)) / 2;

    if (sequence->count < confidence_least_pairs(risk))
        return (struct confidence_interval){centre, -INFINITY, INFINITY};
    return (struct confidence_interval){
        centre,
        fmin(centre, boundary(sequence, wealth, rich(risk), 1)),
        fmax(centre, boundary(sequence, wealth, rich(risk), -1)),
    };
}

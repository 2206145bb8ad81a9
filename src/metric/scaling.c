/* A rotating counter sees a random sample of the pieces of a row's time. No error can allow for a
 * burst that is both rare and far above the rest, if every turn missed it. */
#include "metric/scaling.h"

#include <math.h>

#define MIN_TURNS 4
#define NEARLY_ALL 0.95 /* of the time; then one turn is enough */
#define SMALL_SAMPLE 6  /* turns, at which a variance is doubled */
/* A phase that fills this many turns' worth of the sample is missed one time in twenty. */
#define MISSED_TURNS 3

/* Threads that ran in the same turn were seen or missed together, so the pieces of their sum are
 * longer than their own. Either bound holds, whichever threads the row has. */
static double piece_squares(const struct row *row)
{
    return row->tasks ? fmin(row->pieces.own * row->tasks, row->pieces.shared) : row->pieces.shared;
}

double scaling_turns(const struct row *row, uint64_t ns)
{
    double squares = piece_squares(row);

    return squares > 0 && row->usage.cpu_ns ? (double)ns * (double)row->usage.cpu_ns / squares
                                            : NAN;
}

static double unseen_share(const struct reading *reading)
{
    return reading->running_ns < reading->enabled_ns
               ? 1 - (double)reading->running_ns / (double)reading->enabled_ns
               : 0;
}

bool scaling_lacks_turns(const struct row *row, const struct reading *reading)
{
    return unseen_share(reading) > 1 - NEARLY_ALL &&
           (!reading->running_ns || scaling_turns(row, reading->running_ns) < MIN_TURNS);
}

double scaling_variance(const struct row *row, const struct reading *reading)
{
    double turns = scaling_turns(row, reading->running_ns), unseen = unseen_share(reading);

    if (!(turns > 0))
        return 0;
    double count = fmax((double)reading->count, 1);
    /* Of the rate, relative to its square, weighted by time. */
    double spread = fmax(0, reading->squares * (double)reading->running_ns / (count * count) - 1);
    /* Rare events round to nothing in `squares`, and are taken to come at random. */
    double sampled = fmax(spread / turns * (1 + SMALL_SAMPLE / fmax(turns, MIN_TURNS)), 1 / count);
    /* Work that looked steady may have had such a phase, in which the rate was 0 or doubled. */
    double missed = unseen * fmin(1, MISSED_TURNS / turns);

    return unseen * sampled + missed * missed / 4;
}

/* A confidence interval for the centre of paired differences, which may be looked at after every
 * pair and assumes only that they are symmetric about it. Tossing a coin for the order within each
 * pair makes that true of equal commands, whatever the machine does meanwhile.
 *
 * The method is testing by betting. Against each candidate centre, a gambler bets a part of their
 * wealth that the next difference will fall above it, and another that it will fall below. At the
 * true centre the game is fair, so the chance of ever multiplying one's wealth by k is at most 1/k
 * (Ville's inequality). The interval is the candidates against which neither has got rich. A
 * payoff is capped at a few times the recent scatter, so one wild run weighs little. */
#pragma once

#include <stddef.h>

struct confidence_interval {
    double centre;
    double low, high; /* infinite while there are too few pairs */
};

struct confidence_sequence {
    struct confidence_pair *pairs;
    size_t count, capacity;
};

/* A zeroed struct confidence_sequence is empty. */
void confidence_add(struct confidence_sequence *sequence, double difference);
void confidence_release(struct confidence_sequence *sequence);
/* `risk` is the chance that any of the intervals, after any number of pairs, misses the centre.
 * There must be at least one pair. */
struct confidence_interval confidence_interval_of(const struct confidence_sequence *sequence,
                                                  double risk);
/* The fewest pairs that give a finite interval. */
size_t confidence_least_pairs(double risk);

/* A confidence interval for the centre of paired differences. The interval stays valid when looked
 * at after every pair, and assumes only that the differences are symmetric about their centre.
 * Tossing a coin for the order within each pair makes equal commands symmetric on any machine.
 *
 * The method is testing by betting. Against each candidate centre, one gambler bets that the next
 * difference will fall above the candidate, and a second gambler bets on below. At the true centre
 * the game is fair, so the chance of ever multiplying a stake by k is at most 1/k (Ville's
 * inequality). The interval holds the candidates against which neither gambler has got rich. A
 * payoff is capped at a few times the recent scatter, so a wild run weighs little. */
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

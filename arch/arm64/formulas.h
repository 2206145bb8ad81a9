#pragma once

#include "arch/method.h"

extern const struct method arm_slots, arm_v1, arm_n2, arm_n2_erratum, arm_n3, ampere_one,
    ampere_stalls, nvidia_t410;

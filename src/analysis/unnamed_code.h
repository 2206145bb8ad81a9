/* How many samples lack names for each known cause, over one profile or a run of them. */
#pragma once

#include "model/profile.h"

struct unnamed_code;

/* One cause, over all the processes that it holds for. */
struct unnamed_share {
    uint64_t samples;
    double share; /* of all samples */
    size_t processes;
    int pid; /* of the one with the most; 0 for the kernel */
    const char *comm;
};

struct unnamed_code *unnamed_code_new(void);
void unnamed_code_free(struct unnamed_code *code);
/* A process's latest cause stands for all of its samples. */
void unnamed_code_add(struct unnamed_code *code, const struct profile *profile);
struct unnamed_share unnamed_code_share(const struct unnamed_code *code, enum name_gap cause);
/* A sentence for the caller to free, or NULL if the cause cost too few samples to mention. */
char *unnamed_code_explain(const struct unnamed_code *code, enum name_gap cause);

#include "arch/decode.h"

#include <elf.h>

decoder decoder_for(unsigned machine)
{
    switch (machine) {
    case EM_X86_64:
        return x86_decode;
    case EM_AARCH64:
        return arm64_decode;
    case EM_RISCV:
        return riscv_decode;
    case EM_PPC64:
        return powerpc_decode;
    default:
        return NULL;
    }
}

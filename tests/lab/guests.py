"""What each architecture needs, and the guests that tests can name."""

from dataclasses import dataclass

from kernels import BuiltKernel, PackagedKernel


@dataclass(frozen=True)
class Arch:
    name: str
    debian: str | None
    triplet: str
    emulator: str
    board: str
    console: str
    kernels: dict  # by name; the first is the default
    cpus: int = 1
    max_cpus: int = 8
    icount_shift: int | None = None  # each instruction takes 2^shift ns of the guest's time
    has_pmu: bool = False
    release: str = "bookworm"
    needs_own_linker: bool = False
    kernel_options: tuple = ()
    bits: int = 64
    flags: str = ""  # for the compiler
    pmu_node: str | None = None  # what the device tree should call a PMU that QEMU leaves nameless


def cloud_kernel(release, version, debian):
    return PackagedKernel(release, rf"{version}[-.\d]+(\+deb\d+)?-cloud-{debian}")


ARCHES = {arch.name: arch for arch in [
    Arch("arm64", "arm64", "aarch64-linux-gnu", "aarch64", "-M virt -cpu neoverse-n1", "ttyAMA0",
         {"6.1": cloud_kernel("bookworm", r"6\.1\.", "arm64"),
          "6.12": cloud_kernel("bookworm", r"6\.12\.", "arm64")},
         icount_shift=1, has_pmu=True),
    Arch("riscv64", "riscv64", "riscv64-linux-gnu", "riscv64", "-M virt -cpu rv64,sscofpmf=true",
         "ttyS0", {"6.12": PackagedKernel("trixie", r"6\.12\.\d+\+deb13-riscv64")},
         icount_shift=0, has_pmu=True, release="trixie", needs_own_linker=True),
    Arch("ppc64le", "ppc64el", "powerpc64le-linux-gnu", "ppc64",
         "-M pseries,x-vof=on -cpu power10", "hvc0",
         {"6.12": PackagedKernel("bookworm", r"6\.12\.\d+\+deb12-powerpc64le")},
         # QEMU translates POWER code again at each new address, which triples the cost of an exec.
         cpus=2, has_pmu=True, kernel_options=("norandmaps",)),
    # An old model, as no test needs a newer one's features and they are slower to emulate.
    Arch("x86_64", "amd64", "x86_64-linux-gnu", "x86_64", "-M q35 -cpu Nehalem", "ttyS0",
         {"6.12": cloud_kernel("bookworm", r"6\.12\.", "amd64"),
          "6.1": cloud_kernel("bookworm", r"6\.1\.", "amd64"),
          "5.10": cloud_kernel("bullseye", r"5\.10\.", "amd64")},
         # On a busy host the kernel could give up the TSC. Its scheduler's clock would then stall
         # whenever QEMU is late with a tick.
         cpus=2, max_cpus=128, kernel_options=("tsc=nowatchdog",)),
    Arch("mips64el", "mips64el", "mips64el-linux-gnuabi64", "mips64el",
         "-M malta -cpu MIPS64R2-generic", "ttyS0",
         {"6.12": BuiltKernel("mips")}, max_cpus=1),
    Arch("armhf", "armhf", "arm-linux-gnueabihf", "arm", "-M virt,highmem=off -cpu cortex-a15",
         "ttyAMA0", {"6.1": PackagedKernel("bookworm", r"6\.1\.[-.\d]+-armmp")},
         # Debian 13's libraries have 64-bit times, which its own compiler would ask for.
         icount_shift=1, has_pmu=True, bits=32, release="trixie", flags="-D_TIME_BITS=64",
         pmu_node="arm,cortex-a15-pmu"),
    # Debian has no such port, so the 64-bit compiler builds it all from source.
    Arch("riscv32", None, "riscv64-linux-gnu", "riscv32", "-M virt -cpu rv32,sscofpmf=true",
         "ttyS0", {"6.12": BuiltKernel("riscv", "arch/riscv/boot/Image")},
         icount_shift=0, has_pmu=True, bits=32),
]}


INTEL = "Nehalem,level=0x1c,family=6,stepping=8"
AMD = ("qemu64,vendor=AuthenticAMD,-svm,+ssse3,+sse4.1,+sse4.2,+popcnt,xlevel=0x80000022,"
       "family=25,stepping=1")
# The chips of pmu_model/, and the rest of their CPUID. Linux asks for no leaf above the levels.
CHIPS = {
    "spr": f"{INTEL},model=0x8f,-hypervisor",
    "spr-guest": f"{INTEL},model=0x8f",
    "icl": f"{INTEL},model=0x6a,-hypervisor",
    "skl": f"{INTEL},model=0x55,-hypervisor",
    "adl": f"{INTEL},model=0x97,-hypervisor",
    "zen4": f"{AMD},model=0x11,-hypervisor",
    "zen3": f"{AMD},model=0x01,-hypervisor",
}
QUICK_CHIPS = ("zen4", "spr")


@dataclass(frozen=True)
class Guest:
    """One way to boot an architecture. None stands for the architecture's default."""
    arch_name: str
    kernel: str | None = None
    cpus: int | None = None
    cgroups: str = "v2"
    icount: bool = True
    board: str | None = None
    chip: str | None = None
    memory_mib: int = 1024

    @property
    def arch(self):
        return ARCHES[self.arch_name]

    @property
    def cpu_count(self):
        if self.chip:
            return self.cpus or (2 if self.chip == "adl" else 1)
        return self.cpus or self.arch.cpus

    @property
    def has_pmu(self):
        return self.arch.has_pmu or bool(self.chip)

    @property
    def kernel_knows_chip(self):
        """If not, Linux drives it as a generic Intel CPU with one kind of core."""
        return self.kernel != "5.10" or self.chip not in ("spr", "spr-guest", "adl")

    @property
    def counts_instructions(self):
        """QEMU's instruction counter is global, so it is of use only with one CPU."""
        return self.icount and self.cpu_count == 1 and self.arch.icount_shift is not None

    @property
    def kernel_source(self):
        return self.arch.kernels[self.kernel or next(iter(self.arch.kernels))]

    @property
    def is_slow(self):
        if self.chip:
            return self.chip not in QUICK_CHIPS or bool(self.kernel)
        # x86-64's 6.1 lies between two kernels that are always run.
        is_between = (self.arch.name, self.kernel) == ("x86_64", "6.1")
        return is_between or isinstance(self.kernel_source, BuiltKernel)


# What the marker `everywhere` adds to the host.
STANDARD_GUESTS = {
    "arm64": Guest("arm64"),
    "riscv64": Guest("riscv64"),
    "ppc64le": Guest("ppc64le"),
    "x86_64-5.10": Guest("x86_64", kernel="5.10"),
    "x86_64-6.1": Guest("x86_64", kernel="6.1"),
    "x86_64-6.12": Guest("x86_64", kernel="6.12"),
    "mips64el": Guest("mips64el"),
    "armhf": Guest("armhf"),
    "riscv32": Guest("riscv32"),
}

# What the marker `chips` stands for.
CHIP_GUESTS = {
    **{chip: Guest("x86_64", chip=chip) for chip in CHIPS},
    **{f"{chip}-{kernel}": Guest("x86_64", kernel=kernel, chip=chip)
       for kernel in ("6.1", "5.10") for chip in CHIPS},
}

GUESTS = {
    **STANDARD_GUESTS,
    **CHIP_GUESTS,
    "arm64-6.12": Guest("arm64", kernel="6.12"),
    "arm64-smp": Guest("arm64", cpus=2),
    "riscv64-smp": Guest("riscv64", cpus=2),
    # With no overflow interrupt, the driver refuses every exclude bit.
    "riscv64-nofilter": Guest("riscv64", board="-M virt -cpu rv64,sscofpmf=false"),
    "armhf-128m": Guest("armhf", memory_mib=128),
    "riscv32-128m": Guest("riscv32", memory_mib=128),
    "armhf-smp": Guest("armhf", cpus=2),
    "x86_64-3cpus": Guest("x86_64", cpus=3),
    "x86_64-64cpus": Guest("x86_64", cpus=64),
    "x86_64-cgroup1": Guest("x86_64", kernel="6.1", cgroups="v1"),
}

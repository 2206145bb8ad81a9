"""The CPUs that stand_in.py can imitate, and what each would count for given shares of its slots.

Codes are written as whole configs, apart from the product's tables, which hold them as terms. Each
function runs its vendor's formulas backwards.
"""

from dataclasses import dataclass, replace

from made_up import LEVEL1_EVENTS, LEVEL2_EVENTS
from stand_in import AMD_FORMAT, INTEL_FORMAT, WIDE_FORMAT, Cpu, fixed

CYCLES = 2000


@dataclass
class Shares:
    ipc: float
    retiring: float
    bad_speculation: float
    frontend_bound: float
    backend_bound: float
    heavy_operations: float
    branch_mispredicts: float
    fetch_latency: float
    memory_bound: float

    @property
    def resource_bound(self):
        return self.memory_bound


FAST = Shares(2, 0.5, 0.1, 0.15, 0.25, 0.1, 0.075, 0.1, 0.05)
SLOW = Shares(0.25, 0.1, 0.2, 0.05, 0.65, 0.025, 0.05, 0.025, 0.6)


def per_cycle(shares, cycles="cpu-cycles", instructions="instructions", **rates):
    return {name: round(rate * CYCLES)
            for name, rate in {cycles: 1, instructions: shares.ipc, **rates}.items()}


def intel(model, counters, raw, metrics=()):
    named = {"cpu-cycles": 0x3c, "instructions": 0xc0, **({"slots": 0x400} if metrics else {}),
             **{name: 0x8000 + 0x100 * i for i, name in enumerate(metrics)}}
    return Cpu(f"GenuineIntel-6-{model}", counters, INTEL_FORMAT, named, raw,
               generic=("branch-misses",),
               also_on={"instructions": fixed(0), "cpu-cycles": fixed(1)},
               only_on={"slots": fixed(3),
                        **{name: fixed(16 + i) for i, name in enumerate(metrics)}})


FLUSHES = {"mispredicts": 0xc5, "machine_clears": 0x10401c3}
PLAIN = {"retired": 0x2c2, "frontend": 0x19c, "backend": 0x2a4}
PLAIN_LEVEL2 = {"heavy": 0x1c2, "mispredict_slots": 0x8a4, "memory": 0x10a4}
GOLDEN_COVE = {**PLAIN, **PLAIN_LEVEL2, "dropped": 0x10ad, "starved": 0x600019c}
METRICS = LEVEL1_EVENTS + LEVEL2_EVENTS

SKYLAKE = intel("55-4", 8, {"issued": 0x10e, "retired": 0x2c2, "frontend": 0x19c, "recovery": 0x10d,
                            "starved": 0x400019c, **FLUSHES})
ICE_LAKE = intel("6A", 8, {**PLAIN, **FLUSHES, "dropped": 0x100d, "clears": 0x104010d,
                           "starved": 0x500019c}, LEVEL1_EVENTS)
SAPPHIRE_RAPIDS = replace(intel("8F", 8, GOLDEN_COVE, METRICS), generic=())
SAPPHIRE_RAPIDS_GUEST = intel("8F", 8, {**GOLDEN_COVE, "slots": 0x1a4})
SAPPHIRE_RAPIDS_GUEST.only_on = {}
LUNAR_LAKE_P = replace(intel("BD", 10, {**PLAIN, **PLAIN_LEVEL2, "latency": 0x49c}, METRICS),
                       pmu="cpu_core")


def flushes(s):
    return {"mispredicts": s.branch_mispredicts,
            "machine_clears": s.bad_speculation - s.branch_mispredicts}


def skylake(s):
    recovery = 0.02
    return per_cycle(s, issued=4 * (s.retiring + s.bad_speculation - recovery), recovery=recovery,
                     retired=4 * s.retiring, frontend=4 * s.frontend_bound,
                     starved=s.fetch_latency, **flushes(s))


def ice_lake(s):
    dropped, clears = 0.1, 0.02
    return per_cycle(s, slots=5, retired=5 * s.retiring, frontend=5 * s.frontend_bound + dropped,
                     backend=5 * (s.backend_bound - clears), dropped=dropped, clears=clears,
                     starved=s.fetch_latency + dropped / 5, **flushes(s))


def cove(s, width, dropped):
    return per_cycle(s, slots=width, retired=width * s.retiring, backend=width * s.backend_bound,
                     frontend=width * s.frontend_bound + dropped, heavy=width * s.heavy_operations,
                     mispredict_slots=width * s.branch_mispredicts, memory=width * s.memory_bound)


def golden_cove(s):
    return {**cove(s, 6, 0.12), **per_cycle(s, dropped=0.12, starved=s.fetch_latency + 0.02)}


def golden_cove_metrics(s):
    shares = [s.retiring, s.bad_speculation - 0.02, s.frontend_bound + 0.02, s.backend_bound,
              s.heavy_operations, s.branch_mispredicts, s.fetch_latency + 0.02, s.memory_bound]
    return per_cycle(s, slots=6, dropped=0.12,
                     **{name: 6 * share for name, share in zip(METRICS, shares)})


def lion_cove(s):
    return {**cove(s, 8, 0), **per_cycle(s, latency=s.fetch_latency)}


def e_core(model, counters, retiring):
    cpu = intel(model, counters, {"latency": 0x7271, "mispredict_slots": 0x473, "core": 0x174})
    cpu.named.update(zip(LEVEL1_EVENTS, [retiring, 0x73, 0x71, 0x74]))
    return cpu


ALDER_LAKE_E = replace(e_core("97", 6, 0xc2), pmu="cpu_atom", type=10, files={"cpus": "0-8191"})
SIERRA_FOREST = e_core("AF", 8, 0x72)
LUNAR_LAKE_P.files = {"cpus": "0-8191"}
ARROW_LAKE_P = replace(LUNAR_LAKE_P, cpuid="GenuineIntel-6-C6")
PANTHER_LAKE_P = replace(LUNAR_LAKE_P, cpuid="GenuineIntel-6-CC")
NOVA_LAKE_P = replace(LUNAR_LAKE_P, cpuid="GenuineIntel-18-1", counters=8)
DIAMOND_RAPIDS = replace(NOVA_LAKE_P, cpuid="GenuineIntel-19-1", pmu="cpu", files={})
DIAMOND_RAPIDS_GUEST = replace(SAPPHIRE_RAPIDS_GUEST, cpuid="GenuineIntel-19-1",
                               raw={**DIAMOND_RAPIDS.raw, "slots": 0x1a4})
GRAND_RIDGE = e_core("B6", 8, 0x72)
ARROW_LAKE_LOW_POWER = replace(e_core("C5", 8, 0x72), pmu="cpu_lowpower", type=11,
                               files={"cpus": "0-8191"})
CLEARWATER_FOREST = e_core("DD", 8, 0x2c2)
CLEARWATER_FOREST.named.update({"topdown-fe-bound": 0x19c, "topdown-be-bound": 0x2a4})
ARROW_LAKE_E = replace(CLEARWATER_FOREST, cpuid="GenuineIntel-6-C6", pmu="cpu_atom", type=10,
                       files={"cpus": "0-8191"})
PANTHER_LAKE_E = replace(ARROW_LAKE_E, cpuid="GenuineIntel-6-CC")
NOVA_LAKE_E = replace(ARROW_LAKE_E, cpuid="GenuineIntel-18-3")


def atom(width):
    def counts(s):
        shares = [s.retiring, s.bad_speculation, s.frontend_bound, s.backend_bound]
        return per_cycle(s, latency=width * s.fetch_latency,
                         mispredict_slots=width * s.branch_mispredicts,
                         core=width * (s.backend_bound - s.memory_bound),
                         **{name: width * share for name, share in zip(LEVEL1_EVENTS, shares)})
    return counts


def amd(model, raw):
    return Cpu(f"AuthenticAMD-{model}", 6, AMD_FORMAT, {"cpu-cycles": 0x76, "instructions": 0xc0},
               raw, generic=("branch-misses",))


ZEN = {"retired": 0xc1, "dispatched": 0x7aa, "frontend": 0x1000001a0, "backend": 0x100001ea0,
       "sibling": 0x1000060a0, "load_stalls": 0xa2d6, "stalls": 0x2d6, "microcode": 0x1000000c2,
       "mispredicts": 0xc3}
ZEN3 = amd("25-1", {"queue_empty": 0xa9})
ZEN4 = amd("25-11", {**ZEN, "starved": 0x1060001a0, "machine_clears": 0x96})
ZEN5 = amd("26-2", {**ZEN, "starved": 0x1080001a0, "machine_clears": 0x19f})
ZEN6 = replace(ZEN5, cpuid="AuthenticAMD-26-50")


def zen(width):
    def counts(s):
        return per_cycle(s, retired=width * s.retiring, frontend=width * s.frontend_bound,
                         dispatched=width * (s.retiring + s.bad_speculation),
                         backend=width * s.backend_bound, load_stalls=s.memory_bound,
                         stalls=s.backend_bound, microcode=width * s.heavy_operations,
                         starved=s.fetch_latency, **flushes(s))
    return counts


ARM_SLOTS = {"op_retired": 0x3a, "op_spec": 0x3b, "stall_slot_backend": 0x3d,
             "stall_slot_frontend": 0x3e, "stall_slot": 0x3f}
ARM_STALLS = ("stalled-cycles-frontend", "stalled-cycles-backend")


def arm(midr, counters=6, slots=0, raw=None, named=ARM_SLOTS):
    return Cpu(f"0x00000000{midr}", counters, {"event": "config:0-15"},
               {"br_mis_pred": 0x10, "stall_frontend": 0x23, "stall_backend": 0x24, **named},
               raw or {}, generic=("cycles", "instructions", *ARM_STALLS),
               also_on={"cycles": fixed(0)},
               files={"cpus": "0-8191", "caps/slots": f"{slots:#010x}"},
               pmu="armv8_pmuv3_0", type=8)


NEOVERSE_N1 = arm("413fd0c1", named={})
NEOVERSE_V1, NEOVERSE_V2 = arm("411fd401"), arm("410fd4f1")
NEOVERSE_V1_GUEST = arm("411fd401", named={"op_retired": 0x3a, "op_spec": 0x3b})
EARLY_NEOVERSE_N2, NEOVERSE_N2 = arm("410fd490"), arm("410fd493")
N3_EVENTS = {"flush": 0x8162, "frontend_memory": 0x8158, "backend_memory": 0x8164}
NEOVERSE_N3, NEOVERSE_V3 = arm("410fd8e0", 20, raw=N3_EVENTS), arm("410fd841", raw=N3_EVENTS)
UNKNOWN_ARM = arm("510f0010", slots=4)
T410 = arm("4e0f0100", 8, slots=10, raw={"slots": 0x1e1, "own_frontend": 0x1e2,
                                         "frontend_memory": 0x8158, "backend_memory": 0x8164})
AMPERE_ONE = arm("c00fac30", 10, slots=4, raw={"cache": 0xd20d, "tlb": 0xd20e})


def under_kvm(cpu):
    """The slot events count, but sysfs shows neither them nor the width."""
    hidden = {name: code for name, code in cpu.named.items() if name.startswith("stall_slot")}
    shown = {name: code for name, code in cpu.named.items() if name not in hidden}
    return replace(cpu, named=shown, raw={**cpu.raw, **hidden},
                   files={**cpu.files, "caps/slots": "0x00000000"})


def neoverse(width, frontend_cost=0, backend_cost=0, erratum=0, recovery="br_mis_pred"):
    def counts(s):
        rate = 0.01
        frontend = width * (s.frontend_bound + frontend_cost * rate) + erratum
        backend = width * (s.backend_bound + backend_cost * rate)
        issued = width + erratum - frontend - backend
        level2 = {"frontend_memory": s.fetch_latency, "stall_frontend": s.frontend_bound,
                  "backend_memory": s.memory_bound, "stall_backend": s.backend_bound}
        return per_cycle(s, "cycles", op_retired=width * s.retiring, op_spec=issued,
                         stall_slot_frontend=frontend, stall_slot_backend=backend,
                         stall_slot=frontend + backend, **{recovery: rate},
                         **(level2 if recovery == "flush" else {}))
    return counts


def t410(width):
    def counts(s):
        recovering = 0.04
        stalled = s.frontend_bound + recovering + s.backend_bound
        return per_cycle(s, "cycles", slots=width, op_retired=width * s.retiring,
                         op_spec=width * (1 - stalled), own_frontend=width * s.frontend_bound,
                         stall_slot_frontend=width * (s.frontend_bound + recovering),
                         stall_slot_backend=width * s.backend_bound, stall_slot=width * stalled,
                         frontend_memory=s.fetch_latency, stall_frontend=s.frontend_bound,
                         backend_memory=s.memory_bound, stall_backend=s.backend_bound)
    return counts


def ampere(s):
    return per_cycle(s, "cycles", op_retired=4 * s.retiring, stall_slot_backend=4 * s.backend_bound,
                     op_spec=4 * (s.retiring + s.bad_speculation), stall_slot_frontend=3,
                     cache=s.memory_bound - 0.01, tlb=0.01)


def power(pvr, **raw):
    """Bits 16 to 19 of a code name the one counter that takes it."""
    raw = {"cycles": 0x600f4, "instructions": 0x500fa, **raw}
    return Cpu(f"0x{pvr}", 4, WIDE_FORMAT, raw=raw,
               only_on={name: 1 << (code >> 16) - 1 for name, code in raw.items()})


# These are keyed by the part that each event gives.
POWER8 = power("004d0200", nothing_dispatched=0x100f8, all_finished=0x2001a, completing=0x30004,
               completion_stall=0x4000a)
POWER9 = power("004e1202", nothing_dispatched=0x100f8, completion_stall=0x1e054,
               thread_blocked=0x1001c, completing=0x100f2, load_store=0x2c010,
               branch_mispredicts=0x4d01e)
POWER10 = power("00800200", dispatch_stall=0x100f8, issue_stall=0x20004, execution_stall=0x30008,
                completion_stall=0x4c018, branch_mispredicts=0x4d01e)


def small_core(cpuid, counters, terms=WIDE_FORMAT, **raw):
    return Cpu(cpuid, counters, terms, raw=raw, generic=("cycles", "instructions"))


SIFIVE_U74 = small_core("0x489-0x8000000000000007-0x4210427", 4, instruction_cache=0x801,
                        data_cache=0x1001)
THEAD_C9XX = small_core("0x5b7-0x0-0x0", 16, frontend=0x27, backend=0x28)
MIPS_74K = small_core("MIPS 74Kc V4.12", 4, {}, any=0x35, instruction_cache=0x07,
                      branch_mispredicts=0x03)
MIPS_24K = small_core("MIPS 24Kc V7.4", 2, {}, any=0x12, frontend=0x19, arithmetic=0x99,
                      data_cache=0xa5, branch_mispredicts=0xae)
